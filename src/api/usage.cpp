// The route for the usage report. It reads a slice of the queue's history in each turn.
#include <ctime>
#include <set>
#include <sstream>

#include <fmt/chrono.h>

#include "api/access.h"
#include "store/accounting.h"
#include "text/dates.h"
#include "text/spelling.h"

namespace fairfeed::api {
namespace {

using std::chrono::days;
using std::chrono::sys_days;

constexpr std::array<std::string_view, 5> groupings{"user", "team", "batch", "month", "day"};

std::vector<std::string> groupings_in(const Fields& fields) {
  std::vector<std::string> by;
  std::istringstream list{fields.has("by") ? fields.required("by") : "user"};
  for (std::string name; std::getline(list, name, ',');) {
    if (std::ranges::count(groupings, name) == 0)
      refuse_field("by", "is unknown; " + text::suggestion(name, groupings));
    if (std::ranges::count(by, name) == 0) by.push_back(name);
  }
  return by;
}

// A query has only texts, so here seconds since 1970 are one too.
std::optional<WallTime> time_in(const Fields& fields, const char* name) {
  constexpr std::chrono::seconds latest{10'000'000'000};
  if (!fields.has(name) || text::looks_like_date(fields.text(name))) return fields.time(name);
  return WallTime{fields.duration(name, latest).value_or(Duration{})};
}

Json figures_json(const store::UsageFigures& sum) {
  constexpr double hour = 3'600;
  return {{"gpu_hours", sum.gpus / hour},
          {"cpu_hours", sum.cpus / hour},
          {"cpu_hours_used", sum.cpu_time / hour},
          {"run_hours", sum.ran / hour},
          {"jobs", sum.jobs},
          {"mean_wait", sum.jobs > 0 ? Json(sum.waited / static_cast<double>(sum.jobs)) : Json{}},
          {"max_wait", sum.jobs > 0 ? Json(sum.longest_wait) : Json{}}};
}

// The report is as of its first turn. No job is deleted until its last, so none is missed or counted twice.
class Report : public std::enable_shared_from_this<Report> {
 public:
  Report(const Call& call, const Fields& fields)
      : by_(groupings_in(fields)),
        period_{time_in(fields, "since").value_or(WallTime{}),
                std::min(time_in(fields, "until").value_or(WallTime::max()), call.service.now().wall)},
        user_(fields.text("user")),
        viewer_(call.caller().is_admin() ? "" : call.caller().name),
        hold_(call.service.hold_deletion()),
        next_day_(std::chrono::floor<days>(period_.from)) {
    if (period_.from > period_.until) refuse_field("since", R"(is in the future, or after "until")");
    add_running_jobs(call.service);
  }

  Result step(const Call& call) {
    if (next_job_) {
      add_kept_jobs(call.service);
    } else if (!add_deleted_jobs(call.service)) {
      return json_reply(result());
    }
    return Step{[self = shared_from_this()](Call& later) { return self->step(later); }};
  }

 private:
  void add_running_jobs(Service& service) {
    const store::Lookup& lookup = service.lookup();
    std::vector<JobId> ids;
    for (const store::Claim& claim : lookup.all_claims()) ids.push_back(claim.job);
    auto attempts = lookup.attempts(ids);
    const store::Watch watch = service.watch_of_leases();
    for (const store::JobRecord& job : lookup.jobs(ids)) {
      const store::Claim claim = *lookup.claim(job.id);
      attempts[job.id].push_back({.outcome = {.attempt = claim.tries.attempts,
                                              .started = claim.since.value_or(service.now().wall),
                                              .runtime = watch.known_runtime(claim)}});
      store::visit_usage(job, attempts.at(job.id), period_, add_);
    }
    running_ = {ids.begin(), ids.end()};
  }

  void add_kept_jobs(Service& service) {
    store::Scan scan = store::scan_for_usage(service.transaction(), next_job_.value_or(JobId{}), period_);
    next_job_ = scan.next;
    std::erase_if(scan.jobs, [&](JobId job) { return running_.contains(job); });
    const auto attempts = service.lookup().attempts(scan.jobs);
    for (const store::JobRecord& job : service.lookup().jobs(scan.jobs))
      store::visit_usage(job, attempts.at(job.id), period_, add_);
  }

  // Returns whether there may be more.
  bool add_deleted_jobs(Service& service) {
    for (int count = 0; count < 16; ++count) {
      const std::optional<sys_days> day = store::read_daily_usage(service.transaction(), next_day_, add_);
      if (!day || *day >= period_.until) return false;
      next_day_ = *day + days{1};
    }
    return true;
  }

  // The names of other people's batches are private.
  void add(const store::UsageKey& key, const store::UsageFigures& figures) {
    if (key.day >= period_.until || (!user_.empty() && key.user != user_)) return;
    std::vector<std::string> row;
    for (const std::string& name : by_) {
      if (name == "user") row.push_back(key.user);
      if (name == "team") row.push_back(key.team);
      if (name == "batch")
        row.push_back(viewer_.empty() || key.user == viewer_ ? key.batch : "(other users')");
      if (name != "month" && name != "day") continue;
      const std::tm date = fmt::gmtime(std::chrono::system_clock::to_time_t(key.day));
      row.push_back(name == "month" ? fmt::format("{:%Y-%m}", date) : fmt::format("{:%F}", date));
    }
    rows_[std::move(row)] += figures;
    if (rows_.size() > limits::max_usage_rows)
      throw Refusal(Fault::too_large,
                    fmt::format("the report has over {} rows; ask for a shorter time, or one user",
                                limits::max_usage_rows));
  }

  [[nodiscard]] Json result() const {
    Json rows = Json::array();
    store::UsageFigures total;
    for (const auto& [names, sum] : rows_) {
      Json& row = rows.emplace_back(figures_json(sum));
      for (std::size_t index = 0; index < by_.size(); ++index) row[by_[index]] = names[index];
      total += sum;
    }
    return {{"since", seconds(period_.from)},
            {"until", seconds(period_.until)},
            {"by", by_},
            {"rows", rows},
            {"total", figures_json(total)}};
  }

  std::vector<std::string> by_;
  store::UsagePeriod period_;
  std::string user_;
  std::string viewer_;  // empty for an admin
  std::shared_ptr<const void> hold_;
  std::set<JobId> running_;  // the jobs that were running at the first turn
  std::optional<JobId> next_job_ = JobId{};
  sys_days next_day_;
  std::map<std::vector<std::string>, store::UsageFigures> rows_;
  const store::VisitUsage add_ = std::bind_front(&Report::add, this);
};

}  // namespace

Result report_usage(Call& call) {
  return std::make_shared<Report>(call, Fields{call.input, {"since", "until", "by", "user"}})->step(call);
}

}  // namespace fairfeed::api

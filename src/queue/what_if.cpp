#include "queue/what_if.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "core/limits.h"
#include "policy/build.h"
#include "queue/peak_use.h"
#include "report/page.h"
#include "text/display.h"
#include "text/numbers.h"

namespace fairfeed::queue {
namespace {

struct Ran {
  store::JobRecord job;
  Duration start;
  Duration length;
};

std::vector<Ran> latest_runs(const Service& service, WallTime since, JobId after) {
  std::vector<Ran> runs;
  service.lookup().history(since, after, [&](const store::JobRecord& job, WallTime started, Duration length) {
    runs.push_back({job, started.time_since_epoch(), length});
    runs.back().job.command = job.command.substr(0, limits::max_name_bytes);
    runs.back().job.command.shrink_to_fit();
  });
  if (runs.empty())
    throw Refusal(Fault::conflict, "no job has run to its end in that time, so there is nothing to replay");
  return runs;
}

// Holds the past jobs that both policies can place, and replays them.
class Past {
 public:
  Past(const Service& service, const Rules& other, WallTime since) : service_(service) {
    const JobId after = service.lookup().before_latest_attempts(limits::max_replayed_attempts);
    const std::vector<Ran> runs = latest_runs(service, since, after);
    is_cut_ = after != JobId{};
    for (const Ran& run : runs) peak_.add(run.start, run.length, run.job.need);
    specs_ = {peak_.as_limit_on(service.rules().with_shares(service.configuration().members())),
              peak_.as_limit_on(other.with_shares(service.configuration().members()))};
    const std::array classifiers{policy::Classifier{specs_[0]}, policy::Classifier{specs_[1]}};
    for (const Ran& run : runs) add(run, classifiers);
    if (jobs_.empty())
      throw Refusal(Fault::conflict, "under that policy none of these jobs could run: " + why_unplaced_);
    sim::sort_by_arrival(jobs_);
    const Duration origin = jobs_.front().arrival;
    for (sim::Job& job : jobs_) job.arrival -= origin;
  }

  [[nodiscard]] std::string compare() const {
    report::Results results{
        .trace = "history", .users = {names_.begin(), names_.end()}, .remarks = remarks()};
    report::Page page{jobs_, names_.size()};
    for (const std::size_t which : {0U, 1U}) {
      const sim::Schedule schedule = replay(which);
      const char* name = which == 0 ? "in force" : "edited";
      results.policies.push_back({name, name, sim::measure(schedule)});
      page.add(schedule);
    }
    return page.data_of(results);
  }

 private:
  struct Placings {
    std::int64_t priority = 0;
    std::array<policy::Classified, 2> under;
  };

  void add(const Ran& run, const std::array<policy::Classifier, 2>& classifiers) {
    const policy::JobLabels labels = labels_of(run.job);
    try {
      placings_.push_back(
          {run.job.priority, {classifiers[0].classify(labels), classifiers[1].classify(labels)}});
    } catch (const std::invalid_argument& error) {
      if (unplaced_++ == 0) why_unplaced_ = text::printable(error.what());
      return;
    }
    const auto [user, is_new] = ids_.try_emplace(run.job.user, static_cast<sim::UserId>(names_.size()));
    if (is_new) names_.push_back(run.job.user);
    jobs_.push_back({run.job.ready().time_since_epoch(), run.length, user->second,
                     static_cast<std::uint32_t>(jobs_.size())});
  }

  [[nodiscard]] sim::Schedule replay(std::size_t which) const {
    std::vector<core::Subject> subjects;
    subjects.reserve(placings_.size());
    for (const Placings& job : placings_)
      subjects.push_back({job.under.at(which).keys, job.under.at(which).sort});
    std::vector<core::Share> shares;
    shares.reserve(names_.size());
    for (const std::string& user : names_)
      shares.emplace_back(service_.configuration().member(user).share.value_or(1));
    const auto task_of = [&](const sim::Job& job) {
      const policy::Classified& placed = placings_[job.source].under.at(which);
      return sim::Task{&subjects[job.source], placings_[job.source].priority, placed.cost, placed.outlook};
    };
    return sim::schedule(
        {.policy = rule_of(policy::build(specs_.at(which))),
         .jobs = jobs_,
         .task_of = task_of,
         .shares = shares,
         .max_running = peak_.workers(),
         .knows_runtimes = specs_.at(which).backfills_by_estimate() && !specs_.at(which).learns_runtimes(),
         .weighs_slots = specs_.at(which).balances()});
  }

  [[nodiscard]] std::vector<report::Remark> remarks() const {
    const Resources machine = peak_.resources();
    std::vector<report::Remark> all{
        {.text = fmt::format("On {}{}, the most that were busy at once.",
                             text::format_count(static_cast<std::int64_t>(peak_.workers()), "worker"),
                             machine.empty() ? "" : " with " + text::printable(to_string(machine)))}};
    if (is_cut_)
      all.push_back({.text = "These are the newest; `fairfeed simulate --from-queue` replays all."});
    if (unplaced_ > 0) {
      all.push_back({.text = fmt::format("Left out {} with no place under one of the policies: {}.",
                                         text::format_count(unplaced_, "job"), why_unplaced_)});
    }
    return all;
  }

  const Service& service_;
  std::array<policy::Spec, 2> specs_;
  PeakUse peak_;
  std::vector<sim::Job> jobs_;
  std::vector<Placings> placings_;  // indexed by sim::Job::source
  std::map<std::string, sim::UserId> ids_;
  std::vector<std::string> names_;
  std::int64_t unplaced_ = 0;
  std::string why_unplaced_;
  bool is_cut_ = false;
};

}  // namespace

std::string replay_beside(const Service& service, const Rules& other, WallTime since) {
  return Past{service, other, since}.compare();
}

}  // namespace fairfeed::queue

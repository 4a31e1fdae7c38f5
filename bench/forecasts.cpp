// How far the forecasts of a queue are from the truth, when it runs a real log on a driven clock.
#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>

#include <fmt/core.h>

#include "api/frontend.h"
#include "harness.h"
#include "store/queue.h"
#include "support/scratch.h"
#include "text/numbers.h"
#include "workload/trace.h"

namespace fairfeed::bench {
namespace {

using namespace std::chrono_literals;
using core::Duration;
using job::Json;

constexpr const char* kth_log = FAIRFEED_TRACES "/kth-sp2.swf.gz";

struct Outcome {
  std::optional<double> forecast;  // in seconds
  double wait = 0;
};

// One worker with the log's processors, under the default policy. Each job's start is forecast as it arrives.
class Replay {
 public:
  Replay(const workload::Trace& trace, bool has_estimates) : trace_(trace), has_estimates_(has_estimates) {}

  std::vector<Outcome> run() {
    for (std::size_t arrived = 0; arrived < trace_.jobs.size() || !running_.empty();) {
      Duration next = clock_ + 12h;  // so that no lease expires
      if (arrived < trace_.jobs.size()) next = std::min(next, trace_.jobs[arrived].arrival);
      if (!running_.empty()) next = std::min(next, running_.begin()->first);
      clock_ = std::max(clock_, next);
      Json leases = Json::array();
      for (const auto& [end, lease] : running_) leases.push_back(lease);
      if (!leases.empty()) call("/v1/heartbeat", {{"leases", leases}});
      for (; !running_.empty() && running_.begin()->first <= clock_; running_.erase(running_.begin()))
        call("/v1/complete", {{"leases", {running_.begin()->second}}});
      start_jobs();
      if (arrived == trace_.jobs.size() || trace_.jobs[arrived].arrival > clock_) continue;
      submit(arrived++);
      start_jobs();
    }
    return outcomes_;
  }

 private:
  [[nodiscard]] queue::Now now() const { return {core::Time{1h} + clock_, job::WallTime{400'000h} + clock_}; }

  Json call(const std::string& route, const Json& body) {
    Json reply;
    service_.accept({"POST", route, {}, body.dump(), service_.local_caller("owner")},
                    [&](const api::Reply& given) {
                      if (given.status != 200) throw std::logic_error(given.body);
                      reply = Json::parse(given.body);
                    });
    // A slow request waits while jobs are being dispatched, so the clock must move a little.
    for (service_.turn(now()); reply.is_null(); service_.turn(now())) clock_ += 10ms;
    return reply;
  }

  void submit(std::size_t index) {
    const workload::Trace::Job& logged = trace_.jobs[index];
    Json spec{{"payload", std::to_string(index)},
              {"user", trace_.users[trace_.kinds[logged.kind].user]},
              {"need", {{"cpus", trace_.label(logged.kind, "cpus")}}}};
    if (has_estimates_) spec["labels"]["estimate"] = fmt::format("{}us", logged.estimate.count());
    const Json forecast = call("/v1/forecast", spec)["starts_in"];
    outcomes_.push_back({forecast.is_null() ? std::nullopt : std::optional{forecast.get<double>()}});
    call("/v1/jobs", {{"jobs", {spec}}});
  }

  void start_jobs() {
    const double cpus = trace_.machine_cpus.value();
    const auto slots = static_cast<int>(cpus);
    const Json reply = call(
        "/v1/lease",
        {{"worker", "w"}, {"has", {{"cpus", cpus}}}, {"max", slots}, {"seats", slots}, {"duration", "24h"}});
    for (const Json& leased : reply.at("jobs")) {
      const std::size_t index = std::stoul(leased["payload"].get<std::string>());
      outcomes_[index].wait = job::seconds(clock_ - trace_.jobs[index].arrival);
      running_.emplace(clock_ + trace_.jobs[index].runtime, leased["lease"]);
    }
  }

  const workload::Trace& trace_;
  bool has_estimates_;
  Duration clock_{};
  test::Scratch folder_;
  store::Database database_ = store::open_scratch_queue(folder_.path());
  api::Frontend service_{database_, queue::Options{.owner = "owner", .serving = true}, now()};
  std::multimap<Duration, Json> running_;
  std::vector<Outcome> outcomes_;
};

std::vector<std::string> row_for(const std::string& name, const std::vector<Outcome>& outcomes) {
  constexpr double at_once = 60;
  std::vector<double> errors;
  std::vector<double> waits;
  double known = 0;
  double in_time = 0;
  double said_at_once = 0;
  double was_at_once = 0;
  for (const auto& [forecast, wait] : outcomes) {
    if (!forecast) continue;
    ++known;
    if (*forecast < 1) {
      ++said_at_once;
      was_at_once += wait < at_once ? 1 : 0;
      continue;
    }
    in_time += wait <= *forecast + at_once ? 1 : 0;
    errors.push_back(std::abs(wait - *forecast));
    waits.push_back(wait);
  }
  const auto percent = [](double part, double whole) { return fmt::format("{:.1f}%", 100 * part / whole); };
  const auto percentile = [](std::vector<double> values, std::size_t rank) {
    std::ranges::sort(values);
    return text::format_duration(std::chrono::seconds{std::llround(values.at(values.size() * rank / 100))});
  };
  return {name,
          percent(known, static_cast<double>(outcomes.size())),
          percent(said_at_once, known),
          percent(was_at_once, said_at_once),
          percentile(waits, 50),
          percentile(errors, 50),
          percentile(errors, 90),
          percent(in_time, known - said_at_once)};
}

}  // namespace

void bench_forecasts() {
  heading("Forecasts of each job's start, on KTH-SP2");
  std::ifstream file{kth_log, std::ios::binary};
  if (!file) return fmt::print("  skipped: there is no {}\n", kth_log);
  const auto read = [&](std::span<char> buffer) {
    return static_cast<std::size_t>(file.read(buffer.data(), std::ssize(buffer)).gcount());
  };
  const workload::Trace trace = workload::read_trace({kth_log, read, {"cpus"}});
  std::vector<std::vector<std::string>> rows{{"jobs have", "given a time", "told at once", "truly",
                                              "others' median wait", "median error", "p90 error", "no later"},
                                             {},
                                             {}};
  in_parallel(2, [&](std::size_t which) {
    rows[which + 1] = row_for(which == 0 ? "estimates" : "no estimates", Replay{trace, which == 0}.run());
  });
  print_table(rows, 1);
}

}  // namespace fairfeed::bench

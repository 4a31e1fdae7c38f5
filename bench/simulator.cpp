// The whole of `fairfeed simulate`, from start to exit: beside a plain simulator, and as the trace grows.
#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <random>

#include <fmt/core.h>

#include "goals.h"
#include "harness.h"
#include "os/folder.h"
#include "text/numbers.h"

namespace fairfeed::bench {
namespace {

// Its peak memory goes into `megabytes`, if that is given.
Contender silent(std::string name, double jobs, std::vector<std::string> command,
                 double* megabytes = nullptr) {
  command.insert(command.begin(), {"sh", "-c", R"(exec "$@" >/dev/null)", "sh"});
  return {std::move(name), [=] {
            double peak = 0;
            const double seconds = seconds_of([&] { peak = Child{command}.wait(); });
            if (megabytes != nullptr) *megabytes = std::max(*megabytes, peak);
            return jobs / seconds;
          }};
}

// 1,000 users, some far busier than others. Jobs of 1 to 24 CPUs take a minute on average.
void write_trace(const std::string& path, std::int64_t jobs, double mean_gap, double estimate_step) {
  std::mt19937_64 dice{1};
  const auto uniform = [&] { return (static_cast<double>(dice() >> 12U) + 0.5) * 0x1p-52; };
  constexpr std::array<int, 4> widths{1, 2, 4, 24};
  std::ofstream file{path};
  file << "user,arrival,runtime,estimate,cpus\n";
  double arrival = 0;
  for (std::int64_t job = 0; job < jobs; ++job) {
    const auto user = static_cast<int>(1'000 * std::pow(uniform(), 2));
    const double runtime = -60 * std::log(uniform());
    arrival -= mean_gap * std::log(uniform());
    file << fmt::format("user{},{:.3f},{:.3f},{:.3f},{}\n", user, arrival, runtime,
                        estimate_step * std::ceil(runtime / estimate_step),
                        widths.at(dice() % widths.size()));
  }
}

void grow_trace(std::string_view title, std::int64_t most_jobs, double mean_gap, double estimate_step) {
  heading(title);
  const os::Folder folder = os::Folder::temporary();
  const std::array sizes{most_jobs / 10, most_jobs};
  const auto file_for = [&](std::int64_t jobs) { return (folder.path() / std::to_string(jobs)).string(); };
  for (const std::int64_t jobs : sizes) write_trace(file_for(jobs), jobs, mean_gap, estimate_step);
  for (const std::string policy : {"easy", "fair"}) {
    double megabytes = 0;
    std::vector<Contender> contenders;
    contenders.reserve(sizes.size());
    for (const std::int64_t jobs : sizes) {
      contenders.push_back(
          silent(fmt::format("{}, {}", policy, text::format_count(jobs, "job")), static_cast<double>(jobs),
                 {FAIRFEED_PROGRAM, "simulate", file_for(jobs), "--policy", policy, "--limit", "cpus=256"},
                 &megabytes));
    }
    const auto rates = compare(contenders, 3);
    at_most("time for ten times the jobs", 10 * rates[0] / rates[1], 12);
    at_most("peak resident MB", megabytes, 2'000);
  }
}

}  // namespace

void bench_kth() {
  heading("KTH-SP2 (28,481 jobs, gzipped SWF), reading included");
  const std::string log = FAIRFEED_TRACES "/kth-sp2.swf.gz";
  if (!std::filesystem::exists(log)) return fmt::print("  skipped: there is no {}\n", log);
  constexpr double jobs = 28'481;
  const auto rates =
      compare({silent("fairfeed simulate --policy easy", jobs,
                      {FAIRFEED_PROGRAM, "simulate", log, "--policy", "easy"}),
               silent("fairfeed simulate --policy fair", jobs,
                      {FAIRFEED_PROGRAM, "simulate", log, "--policy", "fair"}),
               silent("reference.py easy", jobs, {"python3", FAIRFEED_TRACES "/reference.py", log, "easy"}),
               silent("fairfeed simulate --policy balanced", jobs,
                      {FAIRFEED_PROGRAM, "simulate", log, "--policy", "balanced"})},
              15);
  add_goal({"simulator, KTH-SP2 under easy", rates[0], Rival{"reference.py", rates[2], 20}});
  at_least("fair / reference.py", rates[1] / rates[2], 10);
  at_least("balanced / easy", rates[3] / rates[0], 0.5);
}

void bench_preemption() {
  heading("Jobs that keep 256 CPUs 90% busy under balanced, all of them preemptible");
  const os::Folder folder = os::Folder::temporary();
  const auto of_size = [&](std::int64_t jobs) {
    const std::string file = folder.path() / std::to_string(jobs);
    write_trace(file, jobs, 60 * 7.75 / 256 / 0.9, 60);
    return silent(
        text::format_count(jobs, "job"), static_cast<double>(jobs),
        {FAIRFEED_PROGRAM, "simulate", file, "--policy=balanced", "--limit=cpus=256", "--preempt=10s"});
  };
  const std::vector<double> rates = compare({of_size(50'000), of_size(500'000)}, 3);
  at_most("time for ten times the jobs", 10 * rates[0] / rates[1], 12);
}

void bench_simulator() {
  grow_trace("A job file that keeps 256 CPUs 90% busy", 10'000'000, 60 * 7.75 / 256 / 0.9, 60);
  grow_trace("The same jobs, all arriving at once", 10'000'000, 0, 60);
  grow_trace("All at once, with estimates to the millisecond and not the minute", 1'000'000, 0, 0.001);
}

}  // namespace fairfeed::bench

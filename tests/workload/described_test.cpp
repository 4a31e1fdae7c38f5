#include <numeric>

#include <gmock/gmock.h>

#include "traces.h"

namespace fairfeed::workload {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Described, UsersComeInTheOrderWritten) {
  EXPECT_THAT(rows_of(trace_in(R"(until = "25s"
[user.zed]
copies = 2
jobs = 1
from = 3
runtime = "50ms"
estimate = 1
labels = { team = "x" }

[user.ann]
arrivals = "regular"
every = "20s"
at_a_time = 2
runtime = 2)",
                               {"team"})),
              ElementsAre("1 zed-1 3 0.05 1 x", "2 zed-2 3 0.05 1 x", "3 ann 0 2 0 ", "4 ann 0 2 0 ",
                          "5 ann 20 2 0 ", "6 ann 20 2 0 "));
}

TEST(Described, TheSeedDecidesAndOtherUsersDoNot) {
  const std::string ann = "[user.ann]\njobs = 5\nevery = 9\nruntime = [1, 2, 3]\n";
  std::vector<std::string> with_bob =
      rows_of(trace_in("seed = 1\n" + ann + "[user.bob]\njobs = 5\nevery = 9\nruntime = 1"));
  with_bob.resize(5);
  EXPECT_EQ(rows_of(trace_in("seed = 1\n" + ann)), with_bob);
  EXPECT_NE(rows_of(trace_in("seed = 2\n" + ann)), with_bob);
}

TEST(Described, EachDistributionHasItsMeanAndMedian) {
  const std::vector<std::tuple<std::string, double, double>> cases{
      {R"({ distribution = "uniform", min = 2, max = 6 })", 4, 4},
      {R"({ distribution = "exponential", mean = 10 })", 10, 6.93},
      {R"({ distribution = "exponential", mean = 10, max = 5 })", 3.93, 5},
      {R"({ distribution = "lognormal", median = 10, sigma = 0.5 })", 11.33, 10},
      {R"({ distribution = "pareto", min = 10, alpha = 3 })", 15, 12.6},
      {"[1, 2, 6]", 3, 2}};
  for (const auto& [runtime, mean, median] : cases) {
    const Trace trace = trace_in("[user.a]\njobs = 20000\nevery = 2\nruntime = " + runtime);
    std::vector<double> seconds;
    seconds.reserve(trace.jobs.size());
    for (const Trace::Job& job : trace.jobs)
      seconds.push_back(std::chrono::duration<double>{job.runtime}.count());
    std::ranges::sort(seconds);
    EXPECT_NEAR(std::accumulate(seconds.begin(), seconds.end(), 0.0) / 20'000 / mean, 1, 0.03) << runtime;
    EXPECT_NEAR(seconds[10'000] / median, 1, 0.03) << runtime;
    EXPECT_NEAR(std::chrono::duration<double>{trace.jobs.back().arrival}.count(), 40'000, 1'200);
  }
}

TEST(Described, AMistakeIsPointedAt) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"seed = 1", "log:1:1: the workload has no users"},
      {"[node.users]\norder = \"fifo\"", "this is a policy, not a trace"},
      {"[user.a]\njobs = 1\nruntim = 1", "log:3:1: unknown key \"runtim\""},
      {"[user.a]\njobs = 1", "log:1:7: this user has no \"runtime\""},
      {"[user.a]\nevery = 1\nruntime = 1", "this user's jobs never end"},
      {"[user.a]\njobs = 1\narrivals = \"poisson\"\nruntime = 1", "need a gap"},
      {"[user.a]\njobs = 1\nruntime = { distribution = \"normal\" }", "log:3:28: unknown distribution"},
      {"[user.a]\njobs = 1\nruntime = { distribution = \"uniform\", min = 2, max = 1 }", "max is below min"},
      {"[user.a]\njobs = 1\nruntime = \"1", "log:3:"},
      {"until = \"365d\"\n[user.a]\nevery = \"1ms\"\nruntime = 1", "over the limit of 100,000,000 jobs"}};
  for (const auto& [file, message] : cases) EXPECT_THAT(trace_error(file), HasSubstr(message));
}

}  // namespace
}  // namespace fairfeed::workload

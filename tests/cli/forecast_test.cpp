#include "cli/forecast.h"

#include <gtest/gtest.h>

namespace fairfeed::cli {
namespace {

using namespace std::chrono_literals;

// Jobs of 1 s and of 4 s, with 100 and 10 left.
std::vector<store::UserTally> users() {
  return {{.user = "flood", .jobs = 101, .done = 1, .worker_time = 1s},
          {.user = "ann", .jobs = 11, .done = 1, .worker_time = 4s}};
}

TEST(Forecast, ALightUserWaitsOnlyForTheOthersShare) {
  const Forecast equal{users(), {}, 2};
  EXPECT_EQ(equal.time_left(1), (10 * 4s + 10 * 1s) / 2);
  EXPECT_EQ(equal.time_left(0), (10 * 4s + 100 * 1s) / 2);

  const Forecast weighted{users(), {.shares = {{"flood", 3}}}, 2};
  EXPECT_EQ(weighted.time_left(1), (10 * 4s + 30 * 1s) / 2);

  const Forecast by_runtime{users(), {.charge = Charge::runtime}, 2};
  EXPECT_EQ(by_runtime.time_left(1), (40s + 40s) / 2);
}

TEST(Forecast, ThereIsNoneBeforeAJobHasEnded) {
  const std::vector<store::UserTally> fresh{{.user = "ann", .jobs = 5}};
  EXPECT_EQ(Forecast(fresh, {}, 2).time_left(0), std::nullopt);
}

}  // namespace
}  // namespace fairfeed::cli

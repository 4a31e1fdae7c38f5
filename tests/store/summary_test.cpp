#include "store/summary.h"

#include <gtest/gtest.h>

#include "store/source.h"
#include "support/queue.h"

namespace fairfeed::store {
namespace {

using namespace std::chrono_literals;
using job::Ending;

class Summary : public testing::Test {
 protected:
  // Runs the stream's first job, starting `after` the submission.
  void run(std::int64_t stream, core::Duration after, int code = 0) {
    const job::WallTime submitted{core::Duration{queue.database.integer("SELECT at_us FROM submission")}};
    test::RunStore store{queue.database};
    Source source{store, {"jobs"}};
    feeder::Row row = source.page(feeder::StreamId{stream}, {}, 1).at(0);
    ++row.tries.attempts;
    const job::Launch job = source.commit({.claims = {row}}).at(0);
    const job::Outcome report{job.job, job.attempt, Ending::exited, code, submitted + after, 1s};
    source.commit({.results = {judge(row, job.work.retries, report)}});
  }

  test::Queue queue;
};

TEST_F(Summary, WaitsArePercentilesByNearestRank) {
  queue.submit({{"ann", 200}, {"bob", 2}});
  for (int i = 200; i > 0; --i) run(1, i * 1s);
  run(2, 7s);

  const std::vector<UserTally> users = tally_users(queue.database);
  EXPECT_EQ(users.at(0).median_wait, 100s);
  EXPECT_EQ(users.at(0).p99_wait, 198s);
  EXPECT_EQ(users.at(0).worker_time, 200s);
  EXPECT_EQ(users.at(0).finish, 201s);
  EXPECT_EQ(users.at(1).p99_wait, 7s);
  EXPECT_EQ(users.at(1).left(), 1);
  EXPECT_EQ(users.at(1).finish, std::nullopt);
}

TEST_F(Summary, ARetriedJobCountsOnceAndWaitsUntilItsFirstStart) {
  queue.submit({{.user = "ann", .retries = 1}});
  run(1, 2s, 5);
  run(1, 9s, 6);

  const UserTally ann = tally_users(queue.database).at(0);
  EXPECT_EQ(ann.failed, 1);
  EXPECT_EQ(ann.median_wait, 2s);
  EXPECT_EQ(ann.worker_time, 2s);
  EXPECT_EQ(ann.finish, 10s);
  std::vector<std::pair<int, int>> failures;
  for_each_failure(queue.database, 9,
                   [&](const Failure& last) { failures.emplace_back(last.attempts, last.code); });
  EXPECT_EQ(failures, (std::vector{std::pair{2, 6}}));
}

}  // namespace
}  // namespace fairfeed::store

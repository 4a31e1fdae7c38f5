#include "fairfeed/worker.h"

#include <gmock/gmock.h>

#include "feed.h"
#include "store/sqlite/driver.h"
#include "support/queue.h"

namespace fairfeed {
namespace {

using testing::FieldsAre;

class WorkerApi : public testing::Test, protected test::Queue {
 protected:
  Worker start(const std::vector<test::Jobs>& queued) {
    submit(queued);
    database = store::sqlite::connect(":memory:");  // none may cross a fork
    feeder_.emplace([&] { test::feed(folder.path(), 8); });
    return test::join(folder.path());
  }

  store::UserTally result() {
    EXPECT_EQ(feeder_.value().wait(), 0);
    database = connect();
    return total();
  }

 private:
  std::optional<test::Process> feeder_;
};

TEST_F(WorkerApi, TakesJobsUntilTheFeederStops) {
  Worker worker =
      start({{"ann", 1, "good", "a"}, {.user = "bob", .command = "bad", .id = "b", .retries = 1}});
  std::string seen;
  while (const auto job = worker.take()) {
    seen.append(job->id).append(job->user).append(std::to_string(job->attempt)).append(" ");
    worker.finish(job->command == "bad" ? 9 : 0);
  }
  EXPECT_EQ(seen, "aann1 bbob1 bbob2 ");
  const store::UserTally tally = result();
  EXPECT_EQ(tally.done, 1);
  EXPECT_EQ(tally.failed, 1);
}

TEST_F(WorkerApi, AJobThatIsDroppedGoesToAnotherWorker) {
  start({{"ann"}}).take();
  Worker second = test::join(folder.path());
  EXPECT_THAT(second.take().value(), FieldsAre("1", "ann", "true", 2, std::chrono::seconds{0}));
  second.finish();
  EXPECT_EQ(result().done, 1);
}

TEST_F(WorkerApi, CallsOutOfTurnThrow) {
  Worker worker = start({{"ann"}});
  EXPECT_THROW(worker.finish(), std::logic_error);
  worker.take();
  EXPECT_THROW(worker.take(), std::logic_error);
}

TEST_F(WorkerApi, WithNoFeederItSaysSo) {
  EXPECT_THAT([&] { const Worker worker{folder.path()}; },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("nothing listens at")));
}

}  // namespace
}  // namespace fairfeed

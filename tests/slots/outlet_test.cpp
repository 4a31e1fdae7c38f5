#include "slots/outlet.h"

#include <future>

#include <gtest/gtest.h>

#include "slots/connection.h"
#include "support/scratch.h"

namespace fairfeed::slots {
namespace {

using namespace std::chrono_literals;
using job::Ending;
using job::JobId;

class Slots : public testing::Test {
 protected:
  std::unique_ptr<Connection> join() {
    auto worker = std::async(std::launch::async, [&] { return std::make_unique<Connection>(queue); });
    while (worker.wait_for(0s) != std::future_status::ready)
      os::WaitGroup{outlet.get()}.sleep(os::Clock::now() + 1ms);
    return worker.get();
  }

  void hand_over(std::size_t count) {
    std::vector<job::Launch> launches(count, {JobId{7}});
    outlet->hand_over(launches);
  }

  std::vector<job::Outcome> await_reports() {
    std::vector<job::Outcome> reports;
    while (reports.empty()) {
      os::WaitGroup{outlet.get()}.sleep(os::Clock::now() + 1h);
      reports = outlet->collect();
    }
    return reports;
  }

  // Runs jobs that claim to take `runtime`, one at a time.
  void run(Connection& worker, int count, core::Duration runtime) {
    for (int i = 0; i < count; ++i) {
      outlet->collect();
      hand_over(1);
      worker.take();
      worker.finish(Ending::exited, 0, runtime);
      outlet->collect();
    }
  }

  test::Scratch folder;
  std::filesystem::path queue = folder.path();
  std::unique_ptr<SlotOutlet> outlet = std::make_unique<SlotOutlet>(queue, 512);
};

TEST_F(Slots, SlowJobsAreChosenOnlyForIdleWorkersAndQuickOnesAhead) {
  EXPECT_EQ(outlet->room(), 0);
  const auto worker = join();
  EXPECT_EQ(outlet->room(), 1);
  run(*worker, 100, 10us);
  EXPECT_GT(outlet->room(), 100);
  run(*worker, 1, 1s);
  EXPECT_EQ(outlet->room(), 1);
}

TEST_F(Slots, JobsChosenAheadComeBackWhenTheWorkersStall) {
  const auto worker = join();
  hand_over(5);
  worker->take();
  const std::vector<job::Outcome> reports = await_reports();
  EXPECT_EQ(reports.size(), 4);
  EXPECT_EQ(reports.back().ending, Ending::withdrawn);
}

TEST_F(Slots, TheJobOfAWorkerThatLeavesIsLost) {
  auto worker = join();
  hand_over(1);
  worker->take();
  worker.reset();
  EXPECT_EQ(await_reports().at(0).ending, Ending::lost);
  EXPECT_EQ(outlet->workers(), 0);
}

TEST_F(Slots, EachSideWakesTheOtherEveryTime) {
  const auto worker = join();
  auto taken = std::async(std::launch::async, [&] {
    int jobs = 0;
    for (; worker->take(); ++jobs) worker->finish(Ending::exited, 0, {});
    return jobs;
  });
  for (int i = 0; i < 2'000; ++i) {
    hand_over(1);
    await_reports();
  }
  outlet.reset();
  EXPECT_EQ(taken.get(), 2'000);
}

TEST_F(Slots, AQueueMayHaveAPathTooLongForASocket) {
  queue /= std::string(200, 'q');
  std::filesystem::create_directory(queue);
  outlet = std::make_unique<SlotOutlet>(queue, 1);
  const auto worker = join();
  EXPECT_EQ(outlet->workers(), 1);
}

}  // namespace
}  // namespace fairfeed::slots

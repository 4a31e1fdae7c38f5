#include "slots/board.h"

#include <future>

#include <gtest/gtest.h>

#include "slots/seat.h"
#include "support/scratch.h"

namespace fairfeed::slots {
namespace {

using namespace std::chrono_literals;
using feeder::Ending;
using feeder::JobId;

class Slots : public testing::Test {
 protected:
  std::unique_ptr<Seat> join() {
    auto seat = std::async(std::launch::async, [&] { return std::make_unique<Seat>(queue); });
    while (seat.wait_for(0s) != std::future_status::ready) board->wait(os::Clock::now() + 1ms);
    return seat.get();
  }

  void hand_over(std::size_t count) { board->hand_over(std::vector<feeder::Assignment>(count, {JobId{7}})); }

  std::vector<feeder::Report> await_reports() {
    std::vector<feeder::Report> reports;
    while (reports.empty()) {
      board->wait(os::Clock::now() + 1h);
      reports = board->collect();
    }
    return reports;
  }

  // Runs jobs that claim to take `runtime`, one at a time.
  void run(Seat& seat, int count, core::Duration runtime) {
    for (int i = 0; i < count; ++i) {
      board->collect();
      hand_over(1);
      seat.take();
      seat.finish(Ending::exited, 0, runtime);
      board->collect();
    }
  }

  test::Scratch folder;
  std::filesystem::path queue = folder.path();
  std::unique_ptr<Board> board = std::make_unique<Board>(queue, 512);
};

TEST_F(Slots, SlowJobsAreChosenOnlyForIdleWorkersAndQuickOnesAhead) {
  EXPECT_EQ(board->room(), 0);
  const auto seat = join();
  EXPECT_EQ(board->room(), 1);
  run(*seat, 100, 10us);
  EXPECT_GT(board->room(), 100);
  run(*seat, 1, 1s);
  EXPECT_EQ(board->room(), 1);
}

TEST_F(Slots, JobsChosenAheadComeBackWhenTheWorkersStall) {
  const auto seat = join();
  hand_over(5);
  seat->take();
  const std::vector<feeder::Report> reports = await_reports();
  EXPECT_EQ(reports.size(), 4);
  EXPECT_EQ(reports.back().ending, Ending::withdrawn);
}

TEST_F(Slots, TheJobOfAWorkerThatLeavesIsLost) {
  auto seat = join();
  hand_over(1);
  seat->take();
  seat.reset();
  EXPECT_EQ(await_reports().at(0).ending, Ending::lost);
  EXPECT_EQ(board->workers(), 0);
}

TEST_F(Slots, EachSideWakesTheOtherEveryTime) {
  const auto seat = join();
  auto worker = std::async(std::launch::async, [&] {
    int jobs = 0;
    for (; seat->take(); ++jobs) seat->finish(Ending::exited, 0, {});
    return jobs;
  });
  for (int i = 0; i < 2'000; ++i) {
    hand_over(1);
    await_reports();
  }
  board.reset();
  EXPECT_EQ(worker.get(), 2'000);
}

TEST_F(Slots, AQueueMayHaveAPathTooLongForASocket) {
  queue /= std::string(200, 'q');
  std::filesystem::create_directory(queue);
  board = std::make_unique<Board>(queue, 1);
  const auto seat = join();
  EXPECT_EQ(board->workers(), 1);
}

}  // namespace
}  // namespace fairfeed::slots

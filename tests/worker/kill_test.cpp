// Workers and feeders killed with -9 at random moments. The jobs do nothing, so most kills land in the slots'
// own code or in a commit.
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <random>
#include <thread>

#include <gtest/gtest.h>

#include "feed.h"
#include "support/queue.h"

namespace fairfeed {
namespace {

using test::Process;

constexpr std::size_t jobs = 60'000;
constexpr int kills = 300;
constexpr std::size_t slots = 16;  // so few that wedged ones would soon stop the run

// Kept in memory that every process shares.
struct Record {
  std::array<std::atomic<int>, jobs> runs;
  std::atomic<std::size_t> total;
  std::atomic<std::size_t> allowed;  // the workers go no further, so that the queue outlasts the kills
};

class Kills : public testing::Test {
 protected:
  void SetUp() override {
    submit();
    start_feeder();
    for (std::optional<Process>& worker : workers) start(worker);
    // Each worker stops inside its first job, so a kill that comes now is sure to catch one.
    ASSERT_TRUE(test::eventually([&] { return record->total == workers.size(); }));
  }

  // SQLite's connections must not be open across a fork.
  void submit() {
    store::Database queue = store::open_scratch_queue(folder.path());
    std::vector<test::Jobs> all;
    all.reserve(jobs);
    for (std::size_t job = 0; job < jobs; ++job)
      all.push_back({std::to_string(job % 7), 1, std::to_string(job)});
    test::RunStore{queue}.submit(all);
  }

  void TearDown() override { ::munmap(record, sizeof(Record)); }

  void start_feeder() {
    feeder.emplace([&] { test::feed(folder.path(), slots); });
  }

  void start(std::optional<Process>& process) {
    process.emplace([&] {
      for (;;) {
        for (Worker worker = test::join(folder.path()); const auto job = worker.take(); worker.finish()) {
          ++record->runs.at(std::stoul(std::string{job->command}));
          ++record->total;
          test::eventually([&] { return record->total <= record->allowed; });
        }
      }
    });
  }

  // Returns at a random moment while jobs are flowing.
  void let_some_run() {
    const std::size_t before = record->total;
    record->allowed = before + jobs / kills - 10;
    const std::size_t stop = before + 1 + random() % 100;
    const auto give_up = os::Clock::now() + std::chrono::minutes{1};
    for (; record->total < stop; std::this_thread::yield()) {
      if (os::Clock::now() > give_up) throw std::runtime_error("jobs have stopped flowing");
    }
  }

  void expect_all_done(std::size_t most_repeats) {
    record->allowed = 2 * jobs;
    ASSERT_EQ(feeder.value().wait(), 0);
    store::Database queue = store::open_queue(folder.path());
    EXPECT_EQ(std::count(record->runs.begin(), record->runs.end(), 0), 0);
    EXPECT_LE(record->total, jobs + most_repeats);
    EXPECT_EQ(queue.integer("SELECT count(*) FROM attempt WHERE verdict = 1"), jobs);
    EXPECT_EQ(queue.integer("SELECT count(DISTINCT job) FROM attempt WHERE verdict = 1"), jobs);
    EXPECT_GT(queue.integer("SELECT count(*) FROM attempt WHERE verdict = 0"), 0) << "no kill caught a job";
  }

  test::Scratch folder;
  std::mt19937 random{static_cast<unsigned>(GTEST_FLAG_GET(random_seed))};
  Record* record = static_cast<Record*>(
      ::mmap(nullptr, sizeof(Record), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  std::optional<Process> feeder;
  std::array<std::optional<Process>, 3> workers;
};

TEST_F(Kills, OfWorkersLoseNoJobAndWedgeNoSlot) {
  for (int kill = 0; kill < kills; ++kill) {
    start(workers.at(random() % workers.size()));
    let_some_run();
  }
  expect_all_done(kills);
}

TEST_F(Kills, OfTheFeederLoseNoJobAndRepeatOnlyThoseThatWereOut) {
  for (int kill = 0; kill < kills; ++kill) {
    start_feeder();
    let_some_run();
  }
  expect_all_done(kills * slots);
}

}  // namespace
}  // namespace fairfeed

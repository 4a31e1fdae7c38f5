// What the feeder reads and sends, by its own counts and against a model.
#include <algorithm>
#include <map>
#include <set>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "rig.h"

namespace fairfeed::feeder {
namespace {

double rows_per_job(Rig& rig) {
  const Counts counts = rig.feeder().counts();
  return static_cast<double>(counts.reading.rows) / static_cast<double>(counts.sent);
}

TEST(Streams, AReadThatFoundNothingWaitsForNewsOrTheTimer) {
  Rig rig;
  rig.workers = 100;
  rig.submit({{"A", 8}});
  rig.turn();
  const ReadCounts idle = rig.feeder().counts().reading;
  EXPECT_EQ(idle.empty_reads, 1);
  for (int i = 0; i < 1'000; ++i) rig.turn();
  EXPECT_EQ(rig.feeder().counts().reading.reads, idle.reads);

  rig.submit({{"A"}});
  rig.turn();
  EXPECT_EQ(rig.running.size(), 9);
  EXPECT_EQ(rig.feeder().counts().reading.reads, idle.reads + 1);

  rig.submit_silently({{"A"}});
  rig.turn();
  EXPECT_EQ(rig.running.size(), 9);
  rig.now += Options{}.survey_every;
  rig.turn();
  EXPECT_EQ(rig.running.size(), 10);
}

TEST(Streams, FewRowsAreReadInVainWheneverARunStops) {
  for (const std::size_t workers : {1U, 300U}) {
    Rig rig;
    rig.workers = workers;
    for (int user = 0; user < 10; ++user) rig.submit({{std::to_string(user), 1'000}});
    rig.take(300);
    for (int taken = 300; taken < 10'000; taken += 100) {
      ASSERT_LE(rows_per_job(rig), 1.2) << taken;
      rig.take(100);
    }
    EXPECT_EQ(rows_per_job(rig), 1.0);
  }
}

TEST(Streams, RetriesAndUrgentJobsDoNotCostTheirStreamItsPage) {
  Rig rig;
  rig.workers = 4;
  rig.submit({{.user = "A", .count = 3'000, .retries = 1}});
  for (int step = 0; step < 3'000; ++step) {
    if (step % 5 == 0) rig.submit({{.user = "A", .priority = step % 3}});
    rig.turn();
    rig.end(0, Ending::exited, step % 2);
  }
  EXPECT_LE(rows_per_job(rig), 1.2);
}

// Knows which jobs should be waiting and which out, and checks each job that is handed over.
class Model {
 public:
  void submit(const test::Jobs& jobs) {
    rig.submit({jobs});
    for (int i = 0; i < jobs.count; ++i) {
      const JobId job{std::ssize(places_) + 1};
      places_[job] = {jobs.priority, job, jobs.sort};
      waiting_[jobs.user].insert(places_[job]);
    }
  }

  void turn() {
    const std::size_t before = rig.running.size();
    rig.turn();
    unsaved_.clear();
    for (const Launch& job : std::span{rig.running}.subspan(before)) {
      std::set<Place>& line = waiting_[job.work.user];
      RC_ASSERT(!line.empty() && line.begin()->job == job.job);  // so it is neither out nor done
      line.erase(line.begin());
    }
    RC_ASSERT(rig.room() == 0U ||
              std::ranges::all_of(waiting_, [](auto& line) { return line.second.empty(); }));
  }

  void end(std::size_t index, Ending ending) {
    const Launch job = unsaved_.emplace_back(rig.end(index, ending));
    if (ending != Ending::exited) put_back(job);
  }

  void crash() {
    for (const Launch& job : rig.running) put_back(job);
    for (const Launch& job : unsaved_) put_back(job);
    rig.start();
  }

  Rig rig;

 private:
  void put_back(const Launch& job) { waiting_[job.work.user].insert(places_.at(job.job)); }

  std::map<JobId, Place> places_;
  std::map<std::string, std::set<Place>> waiting_;
  std::vector<Launch> unsaved_;
};

RC_GTEST_PROP(Streams, WhateverHappensEachJobSentIsTheBestThatItsUserHasWaiting, ()) {
  using rc::gen::element;
  Model model;
  Rig& rig = model.rig;
  rig.workers = *element(1U, 3U, 40U);
  rig.defers_writes = *element(true, false);
  for (int step = 0; step < 100; ++step) {
    const int event = *rc::gen::resize(100, rc::gen::inRange(0, 100));
    if (event < 10) {
      model.submit({.user = *element("A", "B"),
                    .count = *element(1, 2, 9, 140),
                    .priority = *element(0, 0, 1, -1),
                    .sort = *element(0, 0, 5, -5)});
    } else if (event < 12) {
      model.crash();
    } else if (event < 14) {
      rig.now += Options{}.survey_every;
    } else if (event < 60 && !rig.running.empty()) {
      model.end(*rc::gen::inRange<std::size_t>(0, rig.running.size()),
                *element(Ending::exited, Ending::exited, Ending::interrupted, Ending::withdrawn));
    } else {
      model.turn();
    }
  }
  rig.workers = 100;
  for (model.turn(); !rig.feeder().drained(); model.turn()) {
    while (!rig.running.empty()) model.end(0, Ending::exited);
  }
  RC_ASSERT(rig.total().done == rig.total().jobs);
}

}  // namespace
}  // namespace fairfeed::feeder

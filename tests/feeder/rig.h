// A feeder on a real queue, with the test for its outlet and its clock.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "feeder/feeder.h"
#include "store/source.h"
#include "support/queue.h"

namespace fairfeed::feeder {

class Rig final : public Outlet, public test::Queue {
 public:
  std::vector<Outcome> collect() override { return std::exchange(reports, {}); }
  [[nodiscard]] std::size_t room() const override { return workers - std::min(workers, running.size()); }
  void hand_over(std::span<Launch> launches) override {
    running.insert(running.end(), launches.begin(), launches.end());
  }

  /// Starts a feeder, as if any earlier one had been killed.
  void start() {
    feeder_.reset();
    running.clear();
    reports.clear();
    source_.reset();
    store_.reset();
    store_.emplace(connection_).return_dead_jobs();
    if (defers_writes) store_->lifecycle.defer_writes();
    source_.emplace(*store_, store::Source::Options{rule.charge == Charge::runtime ? "runtime" : "jobs"});
    feeder_.emplace(fair_share(test::user_of, rule, each), *source_, *this, now);
  }

  void submit(const std::vector<test::Jobs>& jobs) { store_ ? store_->submit(jobs) : Queue::submit(jobs); }
  /// Submits jobs, and keeps the news of them from the feeder.
  void submit_silently(const std::vector<test::Jobs>& jobs) {
    submit(jobs);
    store_.value().streams.drop_news();
  }
  store::UserTally total() {
    store_.value().lifecycle.fold();
    store_.value().transaction.commit();
    return Queue::total();
  }

  Feeder& feeder() {
    if (!feeder_) start();
    return feeder_.value();
  }

  void turn() { feeder().turn(now); }

  Launch end(std::size_t index, Ending ending = Ending::exited, int code = 0, core::Duration runtime = {}) {
    Launch job = running.at(index);
    running.erase(running.begin() + static_cast<std::ptrdiff_t>(index));
    reports.push_back({job.job, job.attempt, ending, code, WallTime{now.time_since_epoch()}, runtime});
    return job;
  }

  /// Runs jobs one after another, and returns the given field of each, joined.
  std::string take(int count, std::string job::Work::*field = &job::Work::user) {
    std::string order;
    for (int i = 0; i < count; ++i) {
      if (running.empty()) turn();
      order += end(0).work.*field;
    }
    return order;
  }

  FairShareOptions rule;
  Policy<core::Subject> each = ordered_by(&core::Subject::sort);
  bool defers_writes = true;
  std::size_t workers = 1;
  core::Time now;
  std::vector<Launch> running;
  std::vector<Outcome> reports;

 private:
  store::Database connection_ = connect();
  std::optional<test::RunStore> store_;
  std::optional<store::Source> source_;
  std::optional<Feeder> feeder_;
};

}  // namespace fairfeed::feeder

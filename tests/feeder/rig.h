// A feeder on a real queue, with the test for its outlet and its clock.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "feeder/feeder.h"
#include "store/run/queue_source.h"
#include "support/queue.h"

namespace fairfeed::feeder {

class Rig final : public Outlet, public test::Queue {
 public:
  std::vector<Report> collect() override { return std::exchange(reports, {}); }
  [[nodiscard]] std::size_t room() const override { return workers - std::min(workers, running.size()); }
  void hand_over(std::span<const Assignment> assignments) override {
    running.insert(running.end(), assignments.begin(), assignments.end());
  }

  /// Starts a feeder, as if any earlier one had been killed.
  void start() {
    feeder_.reset();
    running.clear();
    reports.clear();
    source_.emplace(connection_, rule.charge == Charge::runtime ? "runtime" : "jobs");
    feeder_.emplace(fair_share(test::user_of, rule, each), *source_, *this, now);
  }

  Feeder& feeder() {
    if (!feeder_) start();
    return feeder_.value();
  }

  void turn() { feeder().turn(now); }

  Assignment end(std::size_t index, Ending ending = Ending::exited, int code = 0,
                 core::Duration runtime = {}) {
    Assignment job = running.at(index);
    running.erase(running.begin() + static_cast<std::ptrdiff_t>(index));
    reports.push_back({job.job, job.attempt, ending, code, WallTime{now.time_since_epoch()}, runtime});
    return job;
  }

  /// Runs jobs one after another, and returns the given field of each, joined.
  std::string take(int count, std::string Assignment::*field = &Assignment::user) {
    std::string order;
    for (int i = 0; i < count; ++i) {
      if (running.empty()) turn();
      order += end(0).*field;
    }
    return order;
  }

  FairShareOptions rule;
  Policy<core::Subject> each = ordered_by(&core::Subject::sort);
  std::size_t workers = 1;
  core::Time now;
  std::vector<Assignment> running;
  std::vector<Report> reports;

 private:
  store::Database connection_ = connect();
  std::optional<store::QueueSource> source_;
  std::optional<Feeder> feeder_;
};

}  // namespace fairfeed::feeder

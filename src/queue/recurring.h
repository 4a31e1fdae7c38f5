// Recurring jobs. A schedule submits a job as its owner would, at each of the times of a cron expression.
//
// The job and the schedule's next time are stored in one commit, so each time fires once whichever server
// leads. Times that were missed while there was no server fire once in all. A time is skipped if the job of
// the last has not ended.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "queue/submission.h"
#include "store/schedules.h"

namespace fairfeed::queue {

class Recurring final : store::Transaction::Participant {
 public:
  Recurring(store::Store& store, Configuration& configuration)
      : Participant(store.transaction), store_(store), configuration_(configuration) {}

  /// Adds a schedule, or replaces the caller's of that name. `definition` has the members cron, zone, job and
  /// perhaps environment. Throws a Refusal if it is invalid, or if the caller could not submit the job now.
  store::ScheduleRecord add(const Caller& caller, const std::string& name, nlohmann::json definition,
                            Now now);
  /// Removes the schedules that were added with a token, which has been revoked.
  void remove_those_of(const std::string& caller);

  [[nodiscard]] WallTime next_time() const { return next_; }
  /// Fires the schedule that is due first, if any is.
  void fire_one(Now now);

 private:
  void forget() noexcept override { next_ = {}; }
  void submit(store::ScheduleRecord& schedule, const nlohmann::json& definition, Now now);

  store::Store& store_;
  Configuration& configuration_;
  WallTime next_;
};

}  // namespace fairfeed::queue

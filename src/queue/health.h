// Tracks whether a queue's database is working, and tells the operator when that changes.
#pragma once

#include <functional>
#include <string>

#include "queue/terms.h"

namespace fairfeed::queue {

/// A failure that recurs within two seconds of a recovery is logged only once.
class Health {
 public:
  using Say = std::function<void(const std::string&)>;

  Health(Say tell, Say warn) : tell_(std::move(tell)), warn_(std::move(warn)) {}

  /// Records that a turn has failed, warns of it, and schedules an attempt to recover.
  void fail(const std::exception& error, Time now);

  /// Returns whether the error shows that the database is damaged, and warns of that the first time.
  bool note_damage(const std::exception& error);

  /// Records that a write has succeeded after a failure. Then call `tell_if_recovered` in each turn.
  void recover(Time now);
  void tell_if_recovered(Time now);

  [[nodiscard]] Time next_timer() const { return failure_.empty() ? is_sound_from_ : next_recovery_; }
  [[nodiscard]] bool should_try_again(Time now) const { return !failure_.empty() && now >= next_recovery_; }

  /// These return the error's message, or empty text if there is none. Damage is never cleared.
  [[nodiscard]] const std::string& failure() const { return failure_; }
  [[nodiscard]] const std::string& damage() const { return damage_; }

 private:
  Say tell_;
  Say warn_;
  std::string failure_;
  std::string damage_;
  std::string warned_of_;
  Time next_recovery_;
  Time is_sound_from_ = Time::max();
};

}  // namespace fairfeed::queue

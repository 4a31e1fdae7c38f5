// Whether a queue's database is working, and what its operator has been told of that.
#pragma once

#include <functional>
#include <string>

#include "queue/terms.h"

namespace fairfeed::queue {

/// A fault that comes back as soon as the queue starts again is told of once.
class Health {
 public:
  using Say = std::function<void(const std::string&)>;

  Health(Say tell, Say warn) : tell_(std::move(tell)), warn_(std::move(warn)) {}

  /// Call when a turn has failed.
  void fail(const std::exception& error, Time now);

  /// Call for any error of the database. Returns whether it shows damage.
  bool note_damage(const std::exception& error);

  /// Call when a write has gone through after a failure, and then at each turn.
  void recover(Time now);
  void tell_if_recovered(Time now);

  [[nodiscard]] Time next_timer() const { return failure_.empty() ? is_sound_from_ : next_recovery_; }
  [[nodiscard]] bool should_try_again(Time now) const { return !failure_.empty() && now >= next_recovery_; }

  /// Each is empty if there is none. Damage is never forgotten, as it does not heal.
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

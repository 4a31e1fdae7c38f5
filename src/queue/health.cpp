#include "queue/health.h"

#include <utility>

#include "store/driver.h"

namespace fairfeed::queue {

using namespace std::chrono_literals;

void Health::fail(const std::exception& error, Time now) {
  failure_ = error.what();
  if (now >= next_recovery_) next_recovery_ = now >= next_recovery_ + 1s ? now : now + 1s;
  is_sound_from_ = Time::max();
  if (!note_damage(error) && std::exchange(warned_of_, failure_) != failure_)
    warn_("cannot write the queue, so no job starts for now: " + failure_);
}

bool Health::note_damage(const std::exception& error) {
  if (store::kind_of(error) != store::DatabaseError::Kind::damaged) return false;
  if (damage_.empty()) warn_(damage_ = error.what());
  return true;
}

void Health::recover(Time now) {
  failure_.clear();
  if (!warned_of_.empty()) is_sound_from_ = now + 2s;
}

void Health::tell_if_recovered(Time now) {
  if (now < is_sound_from_) return;
  is_sound_from_ = Time::max();
  warned_of_.clear();
  tell_("the queue is taking writes again");
}

}  // namespace fairfeed::queue

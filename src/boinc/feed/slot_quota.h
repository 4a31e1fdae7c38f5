// Divides the array's slots among the classes.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <set>

#include "boinc/classes/host_classes.h"
#include "boinc/feed/catalog.h"

namespace fairfeed::boinc {

/// Which of a leaf's jobs of equal priority to evict first.
enum class Tie : std::uint8_t { newest, scattered };

/// Returns the slots whose jobs `is_wanted` accepts, in the order in which to evict them. That is each time
/// the lowest-ranked job of the leaf that has the most left, and on a tie the one that came first.
Slots most_crowded_first(const Occupants& occupants, const std::function<bool(const Occupant&)>& is_wanted,
                         Tie tie = Tie::newest);

/// A class that holds its part is paused, so that the next pick is another's.
class SlotQuota {
 public:
  using SetPaused = std::function<void(const Path&, bool)>;

  SlotQuota(const policy::Spec& spec, const Occupants& occupants, const Catalog& catalog,
            SetPaused set_paused);

  /// Works out the parts, and returns the slots that classes hold beyond theirs. What a class has no jobs for
  /// goes to the others.
  Slots divide(const Weights& weights);

  /// Returns how many more slots the class may take.
  [[nodiscard]] std::size_t room_of(ClassId id) const;

  /// Call before a turn. Each class may take the rest of its part, and as many more as it has `offered`.
  void begin_turn(const Slots& offered);
  void claimed(ClassId id);

 private:
  [[nodiscard]] std::size_t held_by(ClassId id) const;
  void set_paused(ClassId id, bool paused);

  const Occupants& occupants_;
  const Catalog& catalog_;
  SetPaused set_paused_;
  std::size_t usable_;  // the slots that the policy's shared pools let be filled
  std::map<ClassId, std::size_t> parts_;
  std::map<ClassId, std::size_t> room_;  // for the rest of the turn
  std::set<ClassId> paused_;
};

}  // namespace fairfeed::boinc

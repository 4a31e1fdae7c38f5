// Keeps jobs that no host takes from silting up the array.
//
// That jobs are passed over shows nothing: a scheduler prefers higher priorities, and is made to be fair only
// by being left with no others. That a full array stands still shows nothing either, as no host may be
// asking. So when it stands still for much longer than is usual, each node that has no slot is given one: a
// *probe*. If a probe is soon taken, and nothing else is, hosts were asking, and the nodes that held the
// slots are *stalled*. While others wait, the stalled share half of the array. In time they are tried again.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>

#include "boinc/feed/occupant.h"
#include "boinc/log.h"

namespace fairfeed::boinc {

class SlotQuota {
 public:
  using SetPaused = std::function<void(const Path&, bool)>;

  SlotQuota(const Occupants& occupants, SetPaused set_paused, Log& log, core::Time now);

  /// After each scan of the array. `was_jammed` is as of the turn before.
  void see(std::span<const Occupant> taken, bool was_jammed, core::Time now);

  /// After each pick.
  void claimed(Id job, const Route& route);

  /// Pauses the stalled if they have their half, and returns the slots that they hold over it.
  Slots cap();

  /// Until the next `cap`. False if nothing was paused.
  bool lift();

  /// Whether nothing has been taken for the shortest time that counts as standing still.
  [[nodiscard]] bool is_still() const;

  /// The slots that can best be spared: those of the streams that hold most.
  [[nodiscard]] Slots spare(std::size_t count) const;

  [[nodiscard]] bool wants_probes() const;
  void probe_sooner() { rounds_ = 0; }

  /// Pauses the nodes of that depth that have a slot, or have just lost their last, and returns slots for the
  /// others. Empty if no node is that deep. Call `end_probes` when one depth has had a taker, or none has.
  std::optional<Slots> begin_probes(std::size_t depth);
  void end_probes(bool any);

  /// The last job of each node of that depth that has several.
  [[nodiscard]] Slots one_of_each(std::size_t depth) const;

  /// Whether a node has been found stalled since the last call.
  bool take_fresh_stall() { return std::exchange(fresh_stall_, false); }

 private:
  struct Stall {
    core::Time until;
    int times = 0;
  };

  using GroupOf = std::function<const Path*(const Occupant&)>;

  void stall(std::span<const Occupant> taken);
  [[nodiscard]] const Path* stalled_on(const Route& route) const;
  [[nodiscard]] std::set<Path> all_stalled() const;
  [[nodiscard]] Slots most_crowded_first(const GroupOf& group_of) const;
  [[nodiscard]] core::Duration patience() const;
  void pause_only(std::set<Path> paths);

  const Occupants& occupants_;
  SetPaused set_paused_;
  Log& log_;
  std::size_t half_;
  std::set<Path> paused_;

  core::Time now_;
  core::Time last_moved_;
  core::Time last_tried_;   // to place probes
  core::Time last_probed_;  // and some were placed
  core::Duration lull_{};   // the longest that hosts have lately left a full array alone
  int rounds_ = 0;          // of probes, since it last moved

  std::size_t probing_depth_ = 0;
  std::set<Id> probes_;
  std::set<Path> had_slots_;  // since it last moved

  std::map<Path, Stall> stalls_;
  bool fresh_stall_ = false;
  std::size_t stalled_part_ = 0;  // half of the slots that were in use at the last stall
  std::size_t allowance_ = 0;     // of slots that the stalled may still take
};

}  // namespace fairfeed::boinc

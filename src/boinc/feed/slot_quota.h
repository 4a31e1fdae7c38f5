// Prevents jobs that no host will take from filling the array.
//
// A job that stays in its slot proves nothing, because schedulers prefer higher priorities. A full array from
// which nothing is taken proves nothing either, because no host may be asking. So when the array has been
// idle for much longer than usual, each node that has no slot gets one job into it, called a *probe*. If a
// probe is soon taken and no other job is, then hosts were asking, and the nodes that held the slots are
// *stalled*. While others wait, the stalled nodes together get at most half of the array. A stall expires
// after a while.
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

  /// Records the jobs that a scan found taken. `was_jammed` says whether no job could enter before that scan.
  void see(std::span<const Occupant> taken, bool was_jammed, core::Time now);

  /// Records a pick, and pauses the nodes that may not have another slot as a result.
  void claimed(Id job, const Route& route);

  /// Pauses the stalled nodes if they hold their half of the array, and returns their slots beyond that half.
  Slots cap();

  /// Resumes the nodes that this class paused, until the next `cap`. Returns false if there were none.
  bool lift();

  /// Returns whether the array has been jammed for at least 250 ms with no job taken.
  [[nodiscard]] bool is_still() const;

  /// Returns up to `count` slots to evict, at most half of the array, from the leaves that hold the most.
  [[nodiscard]] Slots spare(std::size_t count) const;

  [[nodiscard]] bool wants_probes() const;
  void probe_sooner() { rounds_ = 0; }

  /// Pauses the nodes at `depth` that hold a slot or have just lost their last, and returns slots to evict
  /// for probes. Returns nothing if no node is that deep. Call `end_probes` once, after the last depth tried.
  std::optional<Slots> begin_probes(std::size_t depth);
  void end_probes(bool any);

  /// Returns the slot of the lowest-ranked job of each node at `depth` that holds more than one slot.
  [[nodiscard]] Slots one_of_each(std::size_t depth) const;

  /// Returns whether a node has become stalled since the last call.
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
  core::Time last_tried_;   // the last attempt to place probes
  core::Time last_probed_;  // the last attempt that placed some
  core::Duration lull_{};   // the longest recent time for which no job was taken
  int rounds_ = 0;          // rounds of probes since the array last moved

  std::size_t probing_depth_ = 0;
  std::set<Id> probes_;
  std::set<Path> had_slots_;  // nodes that have held a slot since the array last moved

  std::map<Path, Stall> stalls_;
  bool fresh_stall_ = false;
  std::size_t stalled_part_ = 0;  // half of the slots that were in use at the last stall
  std::size_t allowance_ = 0;     // how many more slots the stalled nodes may take
};

}  // namespace fairfeed::boinc

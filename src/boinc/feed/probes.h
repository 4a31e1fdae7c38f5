// Chooses *probes*: jobs that are put in the array out of turn, to find out whether hosts take them.
//
// A job that waits behind others can show nothing, so without probes a bad batch would hide its user's good
// one. A probe is charged like any other job, so it does not change the shares.
//
// A job that outranks the others shows nothing by being taken first either. So a probe's slot gives it no
// higher a priority than is usual in its class.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "boinc/classes/host_classes.h"
#include "boinc/feed/catalog.h"

namespace fairfeed::boinc {

class Probes {
 public:
  Probes(const Catalog& catalog, const Occupants& occupants, const HostClasses& classes)
      : catalog_(catalog), occupants_(occupants), classes_(classes) {}

  /// Records the jobs that a scan found taken. Call it after HostClasses::see.
  void see(std::span<const Occupant> taken, core::Time now);

  /// Returns the streams whose first jobs should now be probes.
  std::vector<feeder::StreamId> choose(core::Time now);

  /// Returns the slot that should make way for a probe from this stream, if its class holds any.
  [[nodiscard]] std::optional<std::size_t> slot_for(const StreamInfo& stream) const;

  /// Returns the median score of the class's jobs in the array.
  [[nodiscard]] std::int64_t usual_score(ClassId id) const;

  /// Returns how long the class must go without a job being taken for that to be unusual.
  [[nodiscard]] core::Duration patience(ClassId id) const;

 private:
  struct Pace {
    core::Time last_round;
    core::Time last_event;  // the last take or probe
    core::Duration lull{};  // the longest recent time for which no job was taken
    int rounds = 0;         // since a job was last taken
    std::uint64_t streams_made = 0;
    std::int64_t next_levelled = 0;  // as in Group::last_taken
  };

  [[nodiscard]] bool is_worth_doubling(const Occupant& taken) const;
  [[nodiscard]] bool is_worth_following(const Occupant& taken);
  [[nodiscard]] std::size_t most_in(ClassId id) const;
  [[nodiscard]] bool is_round_due(ClassId id, core::Time now);
  void look_beyond_a_standstill(ClassId id, core::Time now);
  void look_for_absent_kinds(core::Time now);
  [[nodiscard]] std::vector<StreamInfo> without_a_slot(
      const std::function<bool(const StreamInfo&)>& is_wanted) const;
  [[nodiscard]] bool has_been_absent(const Group& group, std::int64_t arrays) const;
  void add(const StreamInfo& stream);

  const Catalog& catalog_;
  const Occupants& occupants_;
  const HostClasses& classes_;
  std::array<Pace, most_classes> paces_;
  std::vector<feeder::StreamId> chosen_;
  std::int64_t count_ = 0;
  std::int64_t looked_at_taken_ = 0;
  core::Time next_look_;
};

}  // namespace fairfeed::boinc

// The feeder's Outlet: the slots of the segment, and the jobs that have just left them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "boinc/feed/occupant.h"
#include "boinc/feed/supply.h"
#include "boinc/project.h"
#include "boinc/segment/segment.h"
#include "feeder/outlet.h"

namespace fairfeed::boinc {

/// A job is reported as done when the database shows it sent, and otherwise as withdrawn, which refunds it.
class Array : public feeder::Outlet {
 public:
  static constexpr std::size_t most_in_a_turn = 512;

  Array(const Segment& segment, const Project& project, Catalog& catalog, Supply& supply, Results& results,
        Log& log);

  /// Returns the jobs whose slots a scheduler has emptied, and frees those that a dead one held.
  std::vector<Occupant> scan(core::Time now);

  // These throw DatabaseError.
  void confirm_sent();
  void audit();
  void purge_older_than(core::Duration age);

  /// False if a scheduler has it.
  bool withdraw(std::size_t slot);

  /// The jobs in these slots may make way, in this order, once the empty ones are used up.
  void offer(Slots slots) { offered_ = std::move(slots); }

  [[nodiscard]] const Occupants& occupants() const { return occupants_; }
  [[nodiscard]] std::size_t empty_count() const { return empty_.size(); }
  [[nodiscard]] bool is_full() const { return empty_.empty(); }
  [[nodiscard]] const std::map<Id, std::int64_t>& sent_by_user() const { return sent_; }

  std::vector<job::Outcome> collect() override { return std::exchange(reports_, {}); }
  [[nodiscard]] std::size_t room() const override;
  void hand_over(std::span<job::Launch> launches) override;

 private:
  struct Leaving {
    Occupant occupant;
    core::Time left;
  };

  std::optional<Occupant> take_back(std::size_t slot);
  std::optional<std::size_t> free_slot();
  void fill(std::size_t slot, const Fetched& work, int attempt);
  void describe(std::size_t slot, const Job& job) const;
  void rank_sizes() const;
  void report(const Occupant& occupant, Fate fate);

  const Segment& segment_;
  const Project& project_;
  Catalog& catalog_;
  Supply& supply_;
  Results& results_;
  Log& log_;
  core::Time now_;
  Occupants occupants_;
  Slots empty_;
  Slots offered_;
  std::multimap<core::Time, Leaving> leaving_;  // by when to look next
  std::size_t next_audit_ = 0;
  std::vector<job::Outcome> reports_;
  std::map<Id, std::int64_t> sent_;
  std::vector<std::string> bound_columns_;
  std::optional<Binding> binding_;
};

}  // namespace fairfeed::boinc

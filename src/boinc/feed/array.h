// The feeder's Outlet. It tracks the jobs in the segment's slots, and those that schedulers have just taken.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <span>
#include <vector>

#include "boinc/classes/occupant.h"
#include "boinc/feed/supply.h"
#include "boinc/project.h"
#include "boinc/segment/segment.h"
#include "feeder/outlet.h"

namespace fairfeed::boinc {

/// Reports a job as done if the database shows it as sent, and otherwise as withdrawn, which refunds it.
class Array : public feeder::Outlet {
 public:
  static constexpr std::size_t most_in_a_turn = 512;

  Array(const Segment& segment, const Project& project, Catalog& catalog, Supply& supply, Results& results,
        Log& log);

  /// Returns the jobs that schedulers took since the last scan, and resets slots held by dead schedulers.
  std::vector<Occupant> scan(core::Time now);

  // These check that taken jobs were sent, recheck the jobs in the slots against the database, and remove
  // stale jobs, respectively. They throw DatabaseError.
  void confirm_sent();
  void audit();
  void purge_older_than(core::Duration age);

  /// Removes and refunds the job in `slot`. Returns false if the slot is empty or a scheduler holds it.
  bool withdraw(std::size_t slot);

  /// Withdraws the jobs that have changed class, and those of paused users.
  void withdraw_misplaced();

  /// Makes the job a probe when the next `hand_over` places it, and shows it with no higher a score than
  /// this.
  void expect_probe(Id job, std::int64_t score) { probes_[job] = score; }

  void count_as_sent(Id user) { ++sent_[user]; }

  /// Allows `hand_over` to evict the jobs in these slots, in this order, once no slot is empty.
  void offer(Slots slots) { offered_ = std::move(slots); }

  [[nodiscard]] const Occupants& occupants() const { return occupants_; }
  [[nodiscard]] std::size_t empty_count() const { return empty_.size(); }
  [[nodiscard]] bool is_full() const { return empty_.empty(); }
  [[nodiscard]] const std::map<Id, std::int64_t>& sent_by_user() const { return sent_; }

  std::vector<job::Outcome> collect() override { return std::exchange(outcomes_, {}); }
  [[nodiscard]] std::size_t room() const override;
  void hand_over(std::span<job::Launch> launches) override;

 private:
  struct Leaving {
    Occupant occupant;
    core::Time left;
  };

  void recheck(const std::map<Id, std::size_t>& slots);
  void recheck_copies(const std::set<Id>& workunits);
  std::optional<Occupant> take_back(std::size_t slot);
  std::optional<std::size_t> free_slot();
  void fill(std::size_t slot, const Fetched& work, int attempt);
  void describe(std::size_t slot, const Occupant& occupant) const;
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
  std::map<Id, std::int64_t> probes_;
  std::minstd_rand random_{1};                  // NOLINT(cert-msc32-c,cert-msc51-cpp): any mixing will do
  std::multimap<core::Time, Leaving> leaving_;  // taken jobs, by when to check next if they were sent
  std::size_t next_audit_ = 0;
  std::vector<job::Outcome> outcomes_;
  std::map<Id, std::int64_t> sent_;
  std::vector<std::string> bound_columns_;
  std::optional<Binding> binding_;
};

}  // namespace fairfeed::boinc

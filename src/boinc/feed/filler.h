// Decides which jobs enter and leave the array, beyond what the policy picks for an empty slot.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "boinc/classes/host_classes.h"
#include "boinc/feed/array.h"
#include "boinc/feed/gates.h"
#include "boinc/feed/probes.h"
#include "boinc/feed/slot_quota.h"
#include "feeder/feeder.h"

namespace fairfeed::boinc {

class Filler {
 public:
  /// Makes the feeder, with these shares. The arguments that are passed by reference must outlive the Filler.
  Filler(const policy::Spec& spec, Catalog& catalog, Supply& supply, Array& array, const HostClasses& classes,
         std::vector<std::pair<Path, core::Share>> shares, core::Time now);
  Filler(const Filler&) = delete;
  Filler& operator=(const Filler&) = delete;
  ~Filler() = default;

  /// Records the jobs that a scan found taken. Call it after HostClasses::see.
  void see(std::span<const Occupant> taken, core::Time now);

  /// Notes a leaf of the policy that has got its first job.
  void add_newcomer(std::shared_ptr<const Route> route) { newcomers_.insert(std::move(route)); }

  void fill(core::Time now);

  /// Empties the array for good, so that nobody stays charged for a job that was not sent.
  void refund_all(core::Time now);

  [[nodiscard]] feeder::Feeder& feeder() { return feeder_; }
  [[nodiscard]] const Probes& probes() const { return probes_; }

 private:
  void claimed(const feeder::Row& row);
  bool make_way_for_boosts();
  void make_way_for(std::span<const feeder::StreamId> probes);
  [[nodiscard]] bool is_jammed() const;
  void welcome();
  void turn(Slots offered, std::span<const feeder::StreamId> probes = {});

  Catalog& catalog_;
  Supply& supply_;
  Array& array_;
  const HostClasses& classes_;
  bool gated_;
  SlotQuota quota_;
  Gates gates_;
  Probes probes_;
  core::Time now_;
  core::Time last_moved_;
  std::set<std::shared_ptr<const Route>> newcomers_;  // those that have not had a job picked yet
  std::set<std::shared_ptr<const Route>> welcomed_;
  std::vector<feeder::StreamId> to_probe_;
  feeder::Feeder feeder_;
};

}  // namespace fairfeed::boinc

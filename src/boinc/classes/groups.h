// Sorts jobs into groups by what BOINC's scheduler looks at when it decides whether a host can take a job.
#pragma once

#include <algorithm>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <tuple>

#include "boinc/database/results.h"
#include "core/units.h"

namespace fairfeed::boinc {

/// The number of a class of jobs; see host_classes.h. Every job starts in class 0.
using ClassId = std::size_t;
inline constexpr ClassId most_classes = 8;

/// What a job asks of a host, besides its app. Memory is rounded up to a step of 9%, since a batch's jobs
/// often lie on both sides of what hosts have. The other amounts are rounded up to a power of 4.
struct Traits {
  friend bool operator==(const Traits&, const Traits&) = default;
  friend std::strong_ordering operator<=>(const Traits&, const Traits&) = default;

  int hr_class = 0;
  Id app_version = 0;
  int version_number = 0;
  int size_class = 0;
  bool is_boosted = false;
  bool needs_reliable_host = false;
  int memory = 0;
  int disk = 0;
  int bandwidth = 0;
  int speed = 0;  ///< the FLOPS that it takes to meet the deadline
};

/// The least and the most of some amounts.
struct Range {
  void add(const Range& other) { *this = {std::min(least, other.least), std::max(most, other.most)}; }

  double least = std::numeric_limits<double>::infinity();
  double most = 0;
};

/// What has been seen of how hosts take a group's jobs, beside the other jobs of its class.
struct Evidence {
  double later = 0;   ///< the log of the odds that they are taken later than the others
  double sooner = 0;  ///< the same for sooner

  // These count the jobs that were taken since `sooner` was last zero.
  std::int64_t own_taken = 0;
  std::int64_t others_taken = 0;

  // These count its jobs in the contest that is being weighed, and are otherwise zero.
  std::size_t entered = 0;
  std::size_t won = 0;
};

/// The groups form a tree. An app has *kinds*, whose jobs have the same traits, and a kind has batches. A
/// batch is a group of its own because jobs can also differ in ways that the feeder cannot see.
struct Group {
  enum class Level : std::uint8_t { app, kind, batch };

  [[nodiscard]] ClassId host_class() const;
  [[nodiscard]] bool contains(const Group& other) const;

  /// Returns the parent, or null if there is none or it is in another class.
  [[nodiscard]] Group* parent_in_class() const { return placed ? nullptr : parent.get(); }

  Level level = Level::app;
  std::shared_ptr<Group> parent;
  Id app = 0;
  Traits traits;
  Id user = 0;
  Id batch = 0;

  // These are of the jobs that a batch has had, for the admin.
  Range memory_bound;
  Range disk_bound;
  Range delay_bound;

  std::optional<ClassId> placed;  ///< its class, if that is not its parent's
  int moves = 0;                  ///< how often it has been set apart
  Evidence evidence;

  // These are times on a clock that counts the jobs taken from the array.
  std::optional<std::int64_t> last_taken;
  std::optional<std::int64_t> last_in_array;

  // These are of the probes that were its jobs; see feed/probes.h.
  int probes = 0;
  std::int64_t last_probed = 0;        ///< the last one's number
  core::Duration standstill_probed{};  ///< how long the standstill had lasted that last led to one

  int sweeps_unused = 0;
};

class Groups {
 public:
  /// A job needs a reliable host if its priority is at least `reliable_on_priority`, unless that is zero.
  explicit Groups(int reliable_on_priority) : reliable_on_priority_(reliable_on_priority) {}

  /// Returns the job's group at the level of batches.
  const std::shared_ptr<Group>& of(const Job& job);

  /// Visits every group, parents first.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const auto& [key, group] : apps_) visit(*group);
    for (const auto& [key, group] : kinds_) visit(*group);
    for (const auto& [key, group] : batches_) visit(*group);
  }

  /// Forgets the groups that have no jobs. One that has been set apart lasts for 60 such calls.
  void sweep();

 private:
  int reliable_on_priority_;
  std::map<Id, std::shared_ptr<Group>> apps_;
  std::map<std::pair<Id, Traits>, std::shared_ptr<Group>> kinds_;
  std::map<std::tuple<const Group*, Id, Id>, std::shared_ptr<Group>> batches_;
  std::shared_ptr<Group> last_;
};

}  // namespace fairfeed::boinc

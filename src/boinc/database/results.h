// The SQL statements about jobs, which BOINC calls results. Except for `backlogs`, each query of the jobs
// uses an index and reads a bounded number of rows. All of them throw DatabaseError.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "boinc/database/connection.h"

namespace fairfeed::boinc {

using Id = std::int64_t;

inline constexpr int state_unsent = 2;

enum class Fate : std::uint8_t { unsent, sent, dropped };

/// The columns of a workunit by which a scheduler may find that a host cannot take it.
struct Requirements {
  Id app_version = 0;  ///< the one that it is committed to, under homogeneous app version
  int version_number = 0;
  int size_class = 0;
  int workunit_priority = 0;
  double memory = 0;
  double disk = 0;
  double bandwidth = 0;
  double seconds = 0;  ///< its delay bound
};

/// A BOINC result, with the columns that decide whether it is fed and in what order.
struct Job {
  Id id = 0;
  Fate fate = Fate::dropped;  ///< `dropped` also if its row or its workunit has been deleted
  std::int32_t priority = 0;
  std::int32_t random = 0;
  Id workunit = 0;
  Id app = 0;
  Id batch = 0;
  Id user = 0;  ///< the owner of its batch; 0 if it has none
  double flops = 0;
  int hr_class = 0;
  bool cancelled = false;  ///< its workunit has an error
  bool targeted = false;   ///< its workunit has transitioner flags, so it is not for just any host
  Requirements asks{};
};

/// A job's entry in the index of unsent results.
struct IndexEntry {
  std::int64_t priority = 0;
  Id id = 0;
};
inline constexpr IndexEntry above_all{std::int64_t{std::numeric_limits<std::int32_t>::max()} + 1, 0};

enum class Direction : std::uint8_t { down, up };

/// Jobs together with the data that is needed to fill their slots.
struct Work {
  std::vector<Job> jobs;
  Rows rows;  ///< one for each job: the workunit's columns, and res_report_deadline
};

struct Indexes {
  std::string by_priority;  ///< on (server_state, priority); empty if there is none
  std::string by_change;    ///< on (server_state, mod_time), likewise
  std::string by_app;       ///< on (appid, server_state), likewise
};
Indexes find_indexes(Connection& database);

class Results {
 public:
  /// Throws text::InputError if BOINC's stock index on (server_state, priority) is missing.
  explicit Results(Connection& database);

  /// Checks again whether the optional index on (server_state, mod_time) exists.
  void find_indexes_again() { indexes_.by_change = find_indexes(database_).by_change; }

  /// Returns one job for each id, in any order. A deleted job has the fate `dropped`.
  std::vector<Job> look_up(std::span<const Id> ids);
  std::map<Id, Fate> fates(std::span<const Id> ids);

  /// Returns the jobs with their workunits' columns. Deleted jobs are left out.
  Work fetch(std::span<const Id> ids);

  Id last_id();

  /// Returns up to `limit` jobs in any state whose ids are above `id`, in order of id.
  std::vector<Job> newer_than(Id id, std::size_t limit);
  std::vector<IndexEntry> unsent_between(Id after, Id last);

  /// Returns up to `limit` unsent jobs that come after `from` in descending order of priority and id.
  std::vector<Job> jobs_below(IndexEntry from, std::size_t limit);
  std::vector<IndexEntry> entries_past(IndexEntry from, Direction direction, std::size_t limit);

  /// Returns the app's unsent jobs after the id `after`, by id, or nothing if the index by app is missing.
  std::vector<IndexEntry> unsent_of_app(Id app, Id after, std::size_t limit);

  /// Returns, for each priority, the first `limit` entries above it (`up`) or at and below it (`down`).
  std::vector<IndexEntry> edges(std::span<const std::int32_t> priorities, Direction direction,
                                std::size_t limit);

  /// Returns whether the optional index exists. `changed_within` requires it.
  [[nodiscard]] bool sees_changes() const { return !indexes_.by_change.empty(); }
  std::vector<IndexEntry> changed_within(std::int64_t seconds, std::size_t limit);

  /// Marks the jobs as not needed, unless they are no longer unsent.
  void retire(std::span<const Id> ids);

  /// Releases a workunit from its homogeneous redundancy class, and requests one more result for it.
  void uncommit(Id workunit);

 private:
  [[nodiscard]] static std::string past(IndexEntry from, Direction direction, std::size_t limit);
  [[nodiscard]] std::string by_priority() const;

  Connection& database_;
  Indexes indexes_;
};

/// Returns each user's number of unsent jobs. The query scans all of them.
std::map<Id, std::int64_t> backlogs(Connection& database);

/// Returns each submitter's `user_submit.quota`, unadjusted.
std::map<Id, double> read_quotas(Connection& database);

/// Returns whether the user has an account, a quota or a batch.
bool is_known_user(Connection& database, Id user);

std::map<Id, std::string> user_names(Connection& database, std::span<const Id> users);

}  // namespace fairfeed::boinc

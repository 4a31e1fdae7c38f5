// Every statement about jobs, which BOINC calls results. Each goes by an index and reads a bounded number of
// rows, but for `backlogs`. All throw DatabaseError.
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

/// A result, with what decides its place.
struct Job {
  Id id = 0;
  Fate fate = Fate::dropped;  ///< also if the row, or its workunit, is gone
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
};

/// A job's entry in the index of unsent results.
struct IndexEntry {
  std::int64_t priority = 0;
  Id id = 0;
};
inline constexpr IndexEntry above_all{std::int64_t{std::numeric_limits<std::int32_t>::max()} + 1, 0};

enum class Transport : std::uint8_t { down, up };

/// Jobs with all that a slot needs.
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
  /// Throws text::InputError if the stock index is missing.
  explicit Results(Connection& database);

  /// Notices whether the optional index has come or gone.
  void find_indexes_again() { indexes_.by_change = find_indexes(database_).by_change; }

  /// One for each id, in no order.
  std::vector<Job> look_up(std::span<const Id> ids);
  std::map<Id, Fate> fates(std::span<const Id> ids);

  /// Those that are gone are left out.
  Work fetch(std::span<const Id> ids);

  Id last_id();

  /// In any state, by id.
  std::vector<Job> newer_than(Id id, std::size_t limit);
  std::vector<IndexEntry> unsent_between(Id after, Id last);

  /// Unsent ones, from just past an entry of the index.
  std::vector<Job> jobs_below(IndexEntry from, std::size_t limit);
  std::vector<IndexEntry> entries_past(IndexEntry from, Transport way, std::size_t limit);

  /// By id. Empty if there is no index for it.
  std::vector<IndexEntry> unsent_of_app(Id app, Id after, std::size_t limit);

  /// For each priority, the `limit` entries on one side of its upper edge.
  std::vector<IndexEntry> edges(std::span<const std::int32_t> priorities, Transport way, std::size_t limit);

  /// Whether the optional index is there, which `changed_within` needs.
  [[nodiscard]] bool sees_changes() const { return !indexes_.by_change.empty(); }
  std::vector<IndexEntry> changed_within(std::int64_t seconds, std::size_t limit);

  /// Marks them as not needed, unless they have been sent.
  void retire(std::span<const Id> ids);

  /// Frees a workunit from its class of host, and asks for another result of it.
  void uncommit(Id workunit);

 private:
  [[nodiscard]] static std::string past(IndexEntry from, Transport way, std::size_t limit);
  [[nodiscard]] std::string by_priority() const;

  Connection& database_;
  Indexes indexes_;
};

/// The unsent jobs of each user. It reads them all.
std::map<Id, std::int64_t> backlogs(Connection& database);

/// Each submitter's quota, as it is stored.
std::map<Id, double> read_quotas(Connection& database);

std::map<Id, std::string> user_names(Connection& database, std::span<const Id> users);

}  // namespace fairfeed::boinc

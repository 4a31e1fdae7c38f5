// A job as the tables hold it.
#pragma once

#include <functional>
#include <optional>

#include "core/balance_state.h"
#include "feeder/job.h"
#include "store/database.h"
#include "store/encoding.h"

namespace fairfeed::store {

using feeder::StreamId;
using job::JobId;
using job::State;
using job::WallTime;
using JobIds = std::span<const JobId>;

/// Returns whether the id is that of a barrier, and not of a job. barriers.h describes those.
inline bool is_barrier(JobId id) { return id < JobId{}; }

/// Estimates how many rows it takes to move the job from one state to another. Long work is cut into slices
/// by this weight, and not by a count of jobs, since one job may come after a thousand others.
inline std::size_t weight_of(const job::Spec& job) {
  std::size_t bytes = job.command.size();
  for (const auto& [name, value] : job.labels) bytes += name.size() + value.size();
  return 3 + job.after.size() + bytes / 256;
}
/// Long work is done in slices of this weight. One slice takes about ten milliseconds.
inline constexpr std::size_t weight_of_a_slice = 3'000;

/// The key of a queued job's row in the table `waiting`.
struct Position {
  StreamId stream{};
  feeder::Place place;
};

/// The row of a job file that `fairfeed run` read a job from. It is all zeros for any other job.
struct Origin {
  std::int64_t submission = 0;
  std::int64_t file = 0;
  std::int64_t line = 0;
};

/// Where a job is before its state changes.
struct Location {
  State state = State::absent;
  Position position;              ///< This is set if it is queued.
  std::vector<JobId> blocked_on;  ///< If it is held for other jobs, these are all that it comes after.
};

struct JobRecord : job::Spec {
  /// Returns the time from which the job counts as waiting.
  [[nodiscard]] WallTime ready() const { return std::max(submitted, at.value_or(submitted)); }
  [[nodiscard]] feeder::Place place() const { return {priority, id, sort}; }
  [[nodiscard]] feeder::Row row() const {
    const auto& [estimate, longest, kind, may_borrow] = outlook;
    return {stream,   place(), cost,
            estimate, tries,   {kind, longest, kind != 0 || has_handler ? ready() : WallTime{}}};
  }

  JobId id{};
  WallTime submitted;
  StreamId stream{};
  std::int64_t sort = 0;
  Origin origin;

  // These are filled in only while its state is being changed.
  Location was;
  core::Cost cost;
  core::Outlook outlook;
  bool has_handler = false;
  feeder::Tries tries;
};

struct AttemptRecord {
  job::Outcome outcome;
  job::Verdict verdict{};
  std::optional<WallTime> ended;
};

/// Where the current policy puts a job, and what it charges for it.
struct Placement {
  std::vector<std::string> keys;  ///< These lead to its leaf in the policy's tree.
  std::int64_t sort = 0;
  core::Cost cost;
  core::Outlook outlook;
  Resources need;  ///< The resources that the job needs from a worker.
};
/// Places a job, or returns nothing if the policy has no place for it. Such a job waits for another policy.
using Placer = std::function<std::optional<Placement>(const job::Spec&)>;

/// Brings an unfinished job's labels up to date with those that an admin has given its user since it was
/// stored. Returns whether any changed.
using Relabeller = std::function<bool(JobRecord&)>;

/// Returns a stream's user, which is empty in a run. The last three keys are the user, need and grouping.
inline const std::string& user_of_stream(const std::vector<std::string>& keys) {
  return keys.at(keys.size() - 3);
}

/// Reads the columns attempts, failures and losses.
inline feeder::Tries tries_in(const Statement& row, int first) {
  return {row.as<int>(first), row.as<int>(first + 1), row.as<int>(first + 2)};
}

inline std::vector<JobId> ids_of(std::span<const JobRecord> jobs) {
  std::vector<JobId> ids;
  ids.reserve(jobs.size());
  for (const JobRecord& job : jobs) ids.push_back(job.id);
  return ids;
}

}  // namespace fairfeed::store

// What the feeder knows of a job: its place in its stream, and what became of an attempt.
#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <string>
#include <tuple>

#include "job/job.h"

namespace fairfeed::feeder {

using job::Ending;
using job::JobId;
using job::Launch;
using job::Outcome;
using job::Verdict;
using job::WallTime;

/// A stream is the jobs that a policy cannot tell apart except by their Place.
enum class StreamId : std::int64_t {};

/// A position in a stream. The order is highest priority first, then lowest sort key, then oldest. A default
/// Place comes before every job.
struct Place {
  std::int64_t priority = std::numeric_limits<std::int64_t>::max();
  JobId job{};
  std::int64_t sort = 0;

  [[nodiscard]] Place following() const {
    return {priority, JobId{static_cast<std::int64_t>(job) + 1}, sort};
  }

  friend bool operator==(const Place&, const Place&) = default;
  friend std::strong_ordering operator<=>(const Place& a, const Place& b) {
    return std::tie(b.priority, a.sort, a.job) <=> std::tie(a.priority, b.sort, b.job);
  }
};

struct Tries {
  int attempts = 0;  ///< How often it has been handed over. An outcome for an earlier attempt is ignored.
  int failures = 0;  ///< The attempts that count against its retries.
  int losses = 0;    ///< The attempts whose worker died.
};

/// What the policy knows of a job, besides its estimate. A member that the policy has no use for is zero.
struct Likeness {
  std::uint64_t kind = 0;    ///< See core::Outlook.
  core::Duration timeout{};  ///< If this is not zero, it replaces the job's own.
  WallTime since;            ///< When the job began to wait.
  bool may_borrow =
      false;  ///< See core::Outlook. It is the same for all of a stream's jobs, and is not stored.
};

/// The fields of a waiting job that the scheduler needs. They do not include its command.
struct Row {
  StreamId stream{};
  Place place;
  core::Cost cost;
  core::Duration estimate{};
  Tries tries;
  Likeness likeness{};
  double size = 1;  ///< Its part of the machines, as in core::Nodes::size_of. This is set when it starts.
};

/// An attempt that has ended, and what becomes of its job.
struct Result {
  Row row;  ///< with this attempt counted
  Outcome outcome;
  Verdict verdict = Verdict::done;
  std::string user;
};

/// Decides from an attempt's outcome whether its job is done, has failed, or runs again.
Result judge(const Row& claimed, int retries, const Outcome& outcome);

}  // namespace fairfeed::feeder

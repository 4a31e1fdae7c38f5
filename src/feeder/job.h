// A job as the feeder sees it at each step: a row, an assignment, a report and a result.
#pragma once

#include <array>
#include <chrono>
#include <compare>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include "core/units.h"

namespace fairfeed::feeder {

enum class JobId : std::int64_t {};
enum class StreamId : std::int64_t {};

using WallTime = std::chrono::time_point<std::chrono::system_clock, core::Duration>;
inline WallTime wall_now() { return std::chrono::floor<core::Duration>(std::chrono::system_clock::now()); }

/// A position in a stream's line: the highest priority first, then the lowest sort key, then the oldest. The
/// default is before them all.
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
  int attempts = 0;  ///< times handed over; with the job's id, the latest is its fencing token
  int failures = 0;  ///< attempts that count against its retries
  int losses = 0;    ///< attempts whose worker died
};

/// What a page holds of a waiting job: enough to choose it, and not its text.
struct Row {
  StreamId stream{};
  Place place;
  core::Cost cost;
  core::Duration estimate{};
  Tries tries;
};

/// What a worker needs to run one attempt.
struct Assignment {
  JobId job{};
  int attempt = 0;
  std::string id;  ///< as its user knows it
  std::string user;
  std::string command;
  core::Duration timeout{};  ///< zero for none
  int retries = 0;

  // Only from a shared queue.
  std::string details;  ///< a JSON object, as are the labels
  std::string labels;
  std::string batch;
};

/// How an attempt ended. The numbers are stored in queues and slots, so they never change.
enum class Ending : std::uint8_t {
  exited = 0,     ///< Report::code is the exit status
  signalled = 1,  ///< Report::code is the signal
  timed_out = 2,
  lost = 3,         ///< its worker died
  interrupted = 4,  ///< the run was stopped
  withdrawn = 5,    ///< taken back before any worker had it
};

/// By Ending, as the API has them.
inline constexpr std::array<std::string_view, 6> ending_names{"exited", "signalled",   "timed_out",
                                                              "lost",   "interrupted", "withdrawn"};
inline std::string_view name_of(Ending ending) { return ending_names.at(static_cast<std::size_t>(ending)); }

/// The exit code of a job that could not be started, as sh has it.
inline constexpr int cannot_run = 126;

struct Report {
  [[nodiscard]] bool is_success() const { return ending == Ending::exited && code == 0; }

  JobId job{};
  int attempt = 0;
  Ending ending = Ending::exited;
  int code = 0;
  std::optional<WallTime> started;
  core::Duration runtime{};
  bool is_final = false;  ///< its worker says that trying again is no use
  std::string reason;
};

/// What becomes of the job. The numbers are stored in queues, so they never change.
enum class Verdict : std::uint8_t { again = 0, done = 1, failed = 2, cancelled = 3 };

struct Result {
  Row row;  ///< with this attempt counted
  Report report;
  Verdict verdict = Verdict::done;
  std::string user;
};

/// Judges the report of the attempt that was claimed as `claimed`.
Result judge(const Row& claimed, int retries, const Report& report);

}  // namespace fairfeed::feeder

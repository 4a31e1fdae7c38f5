// A job, in the forms that every part shares: what was asked (Spec), what a worker gets (Launch), how an
// attempt ended (Outcome), and a change of its state (Event).
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/limits.h"
#include "core/units.h"
#include "fairfeed/resources.h"

namespace fairfeed::job {

enum class JobId : std::int64_t {};

/// Sorts the ids, and removes the repeats.
inline void sort_ids(std::vector<JobId>& ids) {
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
}

using WallTime = std::chrono::time_point<std::chrono::system_clock, core::Duration>;

inline WallTime wall_now() { return std::chrono::floor<core::Duration>(std::chrono::system_clock::now()); }
inline double seconds(core::Duration duration) { return std::chrono::duration<double>(duration).count(); }
inline double seconds(WallTime time) { return seconds(time.time_since_epoch()); }

using Labels = std::vector<std::pair<std::string, std::string>>;

/// For each resource, the indexes of the devices that a job holds.
using Devices = std::map<std::string, std::vector<int>>;

/// What a job takes with it from its submitter's shell. All the jobs of one submit share one.
struct Environment {
  Labels variables;
  std::optional<int> umask;
};

/// The fields of a job that are sent to its worker.
struct Work {
  bool operator==(const Work&) const = default;

  std::string user;     ///< The user who is charged for it.
  std::string command;  ///< A command for the shell, or the payload.
  bool is_payload = false;
  /// The Unix account to run it as. No value means the queue's owner, and an empty string means no account.
  std::optional<std::string> account;
  std::string folder;
  std::string batch;
  Labels labels;
  core::Duration timeout{};  ///< Zero means no timeout.
  int retries = 0;
  core::Duration grace = limits::kill_grace;  ///< How long it has to end, once it is told to stop.
  /// If it exits with this code, it is queued again with no retry spent. -N stands for dying of signal N.
  int requeue_on = 0;
  bool preemptible = false;
  bool has_terminal = false;  ///< It runs on a terminal, to which its submitter types.
  int stops = 0;              ///< How often it has been preempted.
  Labels variables;           ///< Its own environment variables, which override those of its Environment.
  std::string output;         ///< The file that it writes its output to, in place of its log.
  std::string handler;        ///< The handler that its submitter named for its payload; see `handler_of`.
};

/// The pauses before a job's retries. The first is doubled after each further failure.
struct Backoff {
  bool operator==(const Backoff&) const = default;

  std::optional<core::Duration> first;  ///< With no value, the server's is used.
  std::optional<core::Duration> longest;
  std::optional<double> jitter;  ///< Each pause is lengthened by a random part, up to this, of itself.
};

/// All that a job's submitter asked for. A new field goes here or in Work, and in codec.cpp.
struct Spec : Work {
  bool operator==(const Spec&) const = default;

  /// Returns the id that the user gave the job. A policy reads it as the label `id`.
  [[nodiscard]] const std::string& own_id() const { return key.empty() ? name : key; }

  std::string submitter;
  bool trusted = false;  ///< Its submitter has write access to the tables, so any worker may run it.
  std::string key;       ///< A second submit with the same user and key adds nothing.
  std::string name;      ///< The column `id` of a job file.
  std::int64_t priority = 0;
  bool decimal_comma = false;    ///< The numbers in its labels are written with a decimal comma.
  Resources need;                ///< The resources that it needs from its worker.
  std::optional<WallTime> at;    ///< It starts no sooner than this.
  std::int64_t environment = 0;  ///< The id of its Environment, or zero if it has none.

  /// The longest that it has run before its worker's time ran out. It needs a worker with more time left.
  core::Duration outlasted{};

  /// It starts only when these jobs are done. The ids are in ascending order, and a negative one is that of a
  /// barrier, which stands for a whole batch; see store/barriers.h.
  std::vector<JobId> after;
  std::vector<JobId> after_any;  ///< Those in `after` that need only have ended, in any way.

  // The queue turns these into barriers.
  std::vector<std::string> after_batch;
  std::vector<std::string> after_any_batch;
  std::int64_t max_running = 0;  ///< The most jobs of its batch that run at once, or zero for no limit.

  Backoff backoff;

  // store/live_keys.h describes these.
  std::string unique_key;
  core::Duration debounce{};
  std::string sequence;

  std::string on_end;  ///< A command to run when it has ended. The queue makes that a job of its own.
};

/// How long a lease lasts after each renewal. A server and its worker each work this out for themselves, so
/// that the worker has ended a job before the server gives it to another.
struct LeaseTerms {
  /// A lease that grows lasts as long as its job has run, since waiting then costs no more than starting
  /// over.
  [[nodiscard]] core::Duration length_at(core::Duration age) const {
    return grows ? std::max(length, std::min<core::Duration>(age, limits::max_lease)) : length;
  }

  /// Returns how long after its last renewal a worker must stop a job. The Python worker has the same rule.
  [[nodiscard]] core::Duration longest_silence_at(core::Duration age) const {
    return length_at(age) - std::min<core::Duration>(length_at(age) / 2, std::chrono::seconds{8});
  }

  core::Duration length{};  ///< This is zero for a job that has no lease.
  bool grows = false;
};

/// What a worker needs to run one attempt.
struct Launch {
  JobId job{};
  int attempt = 0;
  std::string id;  ///< The job's id as its user knows it.
  Work work;
  Devices devices;
  std::string lease;  ///< The token of its lease, if it has one.
  std::string log;    ///< The file for its output. If this is empty, it shares the worker's output.
  std::int64_t log_limit = 0;
  std::shared_ptr<const Environment> environment;
  double cpus = 0;    ///< What it asked for, or zero.
  double memory = 0;  ///< Likewise, in bytes.
  LeaseTerms terms;
};

/// How a running job is told to stop. The numbers are stored in slots, so they never change.
enum class Stop : std::uint8_t {
  with_its_grace = 1,
  soon = 2,  ///< It gets no more than the default grace, as when another worker may be given the job.
};

/// A signal that a user sends to a running job.
struct Signal {
  int number = 0;
  bool is_for_all = false;  ///< It goes to all the job's processes, and not only to the first.
};

/// How an attempt ended. The numbers are stored in queues and slots, so they never change.
enum class Ending : std::uint8_t {
  exited = 0,     ///< Outcome::code is the exit status.
  signalled = 1,  ///< Outcome::code is the signal.
  timed_out = 2,
  lost = 3,           ///< Its worker died.
  interrupted = 4,    ///< Its worker was told to stop.
  withdrawn = 5,      ///< It was taken back before any worker had it.
  preempted = 6,      ///< It was stopped to make room for another job.
  out_of_memory = 7,  ///< It was killed for using more memory than it asked for.
};

/// The API's name for each Ending.
inline constexpr std::array<std::string_view, 8> ending_names{
    "exited", "signalled", "timed_out", "lost", "interrupted", "withdrawn", "preempted", "out_of_memory"};

inline std::string_view name_of(Ending ending) { return ending_names.at(static_cast<std::size_t>(ending)); }

/// Returns whether a worker may report this ending. Only the queue knows that a job was preempted.
inline bool is_reportable(Ending ending) {
  return ending <= Ending::withdrawn || ending == Ending::out_of_memory;
}

/// Returns whether such an ending is the job's own doing, and not its worker's or the queue's.
inline bool is_its_own(Ending ending) { return ending < Ending::lost || ending == Ending::out_of_memory; }

/// Returns whether an attempt that ended so has asked to be queued again; see Work::requeue_on.
inline bool asks_to_run_again(int requeue_on, Ending ending, int code) {
  return requeue_on != 0 && ending == (requeue_on > 0 ? Ending::exited : Ending::signalled) &&
         code == std::abs(requeue_on);
}

/// The exit code of a job that could not be started. It is the one that sh uses.
inline constexpr int cannot_run = 126;

/// What all the processes of one attempt used together.
struct Consumption {
  core::Duration cpu_time{};
  std::int64_t peak_memory = 0;  ///< In bytes.
};

/// What a worker reports of one attempt.
struct Outcome {
  [[nodiscard]] bool is_success() const { return ending == Ending::exited && code == 0; }

  JobId job{};
  int attempt = 0;
  Ending ending = Ending::exited;
  int code = 0;
  std::optional<WallTime> started;
  core::Duration runtime{};
  bool is_final = false;  ///< The worker says that a retry would not help.
  std::string reason;
  std::optional<Consumption> used;
  bool has_outlasted_its_worker = false;      ///< It was interrupted because its worker's time ran out.
  std::shared_ptr<const std::string> result;  ///< What a success returned, if its worker said.
  std::optional<core::Duration> retry_after;  ///< The pause that it asked for, in place of its backoff.
};

/// What a running job has said of how far it is.
struct Progress {
  std::optional<double> fraction;
  std::string message;
};

/// What becomes of a job after an attempt. The numbers are stored in queues, so they never change.
enum class Verdict : std::int8_t { again = 0, done = 1, failed = 2, cancelled = 3 };

/// The state of a job. The numbers are stored in queues, so they never change.
enum class State : std::int8_t {
  absent = -2,    ///< It is not yet in the queue, or was discarded with its upload.
  arriving = -1,  ///< An application has stored it through SQL, and the queue has yet to check it.
  staged = 0,     ///< It is part of an upload, and nobody can see it yet.
  held = 1,       ///< It waits for a time, or for other jobs.
  queued = 2,
  running = 3,
  done = 4,
  failed = 5,
  cancelled = 6,
};

/// Returns the API's name for a state. The API shows no job in a state before `staged`.
inline std::string_view name_of(State state) {
  constexpr std::array<std::string_view, 7> names{"staged", "held",   "queued",   "running",
                                                  "done",   "failed", "cancelled"};
  return names.at(static_cast<std::size_t>(state));
}

inline bool is_final(State state) { return state >= State::done; }
inline bool is_unfinished(State state) { return state >= State::held && state <= State::running; }

/// Returns the final state that a verdict leads to. `verdict` must not be `again`.
inline State state_after(Verdict verdict) {
  return static_cast<State>(static_cast<int>(State::running) + static_cast<int>(verdict));
}

inline Verdict verdict_for(State state) {
  return is_final(state) ? static_cast<Verdict>(static_cast<int>(state) - static_cast<int>(State::running))
                         : Verdict::again;
}

/// A change of one job's state. The string views are valid only during the call that receives the event.
struct Event {
  std::int64_t number = 0;  ///< A queue's events are numbered from 1, with no gap.
  JobId job{};
  State from{};
  State to{};
  std::string_view user;              ///< It is left empty when a job starts.
  std::optional<core::Duration> ran;  ///< The run time of the attempt that ended, if one did.
  std::string_view reason;            ///< Why the job ended, if it ended without running.
};

}  // namespace fairfeed::job

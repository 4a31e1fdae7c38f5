// What the dispatcher knows of workers, of their requests for jobs, and of the jobs that they have.
#pragma once

#include <deque>
#include <filesystem>
#include <functional>
#include <memory>

#include "core/hashed_set.h"
#include "core/limits.h"
#include "core/machines.h"
#include "queue/capacity.h"
#include "queue/handler_lists.h"
#include "queue/terms.h"
#include "slots/outlet.h"

namespace fairfeed::queue {

/// A worker's description of itself, which comes with its request for jobs.
struct Offer {
  std::string caller;  ///< This is Caller::id.
  std::string name;    ///< This is empty for a worker that is not tracked between requests.
  Resources has;
  std::vector<std::string_view> kinds;
  std::size_t slots = 0;              ///< How many jobs it runs at once, or zero if it does not say.
  std::string alias;                  ///< The name by which people know it, if that is not `name`.
  Devices in_use;                     ///< Its devices that some other program is using.
  std::optional<Duration> time_left;  ///< How long it will stay, if it has a time limit.
  bool is_evictable = false;          ///< It is a pilot or the like, which nobody misses once it has gone.
  std::shared_ptr<const HandlerList> handlers;  ///< If this is null, it takes the jobs of any handler.
};

/// What an admin has said of a worker. The numbers are stored in queues, so they never change.
enum class Mark : std::uint8_t { none = 0, drained = 1, dead = 2 };
using Marks = std::map<std::string, Mark>;  ///< by alias

struct Poll;

/// One worker, such as a `fairfeed work`. It takes its jobs from shared-memory slots, or polls for leases.
struct WorkerState {
  /// Sets what it has to what it now offers.
  void take_on(const Offer& offer) {
    capacity.set(offer.has, offer.kinds, offer.in_use);
    handlers = offer.handlers;
  }

  [[nodiscard]] std::size_t slots() const {
    if (!outlet) return std::max(said_slots, leases);
    return said_slots > 0 ? std::min(outlet->workers(), said_slots) : outlet->workers();
  }
  /// Returns how many more jobs its shared-memory slots should get. Jobs that an earlier process started
  /// count against the slots too, so none are then picked in advance.
  [[nodiscard]] std::size_t room() const {
    if (adopted == 0 && outlet->workers() == slots()) return outlet->room();
    return std::min(outlet->room(), slots() - std::min(slots(), leases));
  }
  /// Returns the number by which the table `machine` knows it.
  [[nodiscard]] std::int64_t stored_id() const {
    return static_cast<std::int64_t>(core::mix(core::mix(1, caller), name) >> 1U);
  }
  /// A `fairfeed work` has a name for people as well as its id, and keeps that name when it restarts.
  [[nodiscard]] bool is_a_machine() const { return alias != name && said_slots > 0; }
  /// A remote worker with jobs renews their leases every second, or at least every ten.
  [[nodiscard]] bool is_silent(Time now) const {
    return !caller.empty() && leases > 0 && now > heard + std::chrono::seconds{15};
  }
  [[nodiscard]] bool is_present() const {
    return leases > 0 || polls > 0 || (outlet && outlet->workers() > 0);
  }

  /// Returns its resources, and as core::time_needed the time for which it will stay.
  [[nodiscard]] Resources with_time_left(Resources has, Time now) const {
    if (leaves) has.set(core::time_needed, time_left_in_steps(*leaves - now));
    return has;
  }
  [[nodiscard]] bool has_handler_for(const Resources& need) const {
    return !handlers || handlers->has(core::handler_in(need));
  }
  [[nodiscard]] bool could_run(const Resources& need, Time now) const {
    return fits(need, capacity.total()) && has_handler_for(need) &&
           (!leaves || need[core::time_needed] <= time_left_in_steps(*leaves - now));
  }

  /// Returns whether it will take more jobs. One that has a free slot and has stopped asking is leaving.
  [[nodiscard]] bool takes_jobs(Time now) const {
    if (mark != Mark::none) return false;
    if (outlet) return outlet->workers() > 0 && !retiring;
    return said_slots > 0 &&
           (polls > 0 || leases >= said_slots || now < last_active + std::chrono::seconds{5});
  }

  std::string caller;
  std::string name;
  core::MachineId machine{};
  std::string alias = name;
  Mark mark = Mark::none;
  Capacity capacity;
  std::shared_ptr<const HandlerList> handlers;
  std::unique_ptr<slots::SlotOutlet> outlet;
  std::filesystem::path own_folder;  ///< The folder of its slots, if they are temporary.
  bool retiring = false;
  bool is_evictable = false;
  std::optional<Time> leaves;  ///< When its time runs out, if it has a limit.
  std::size_t said_slots = 0;
  std::size_t most_asked_for =
      0;  ///< The most leases that it has wanted at once, if it does not say its slots.
  std::size_t leases = 0;
  std::size_t adopted = 0;  ///< Those of its leases that are known only from the spool.
  std::size_t polls = 0;
  Time heard;        ///< When it last asked for jobs, or renewed a lease.
  Time rests_until;  ///< It gets no job before this.
  Time seen;
  Time last_active;          ///< When a poll or a lease of its last ended.
  std::deque<Poll*> asking;  ///< Its polls that want more jobs. This is valid only while jobs are picked.
  std::size_t offered = 0;   ///< How many more jobs it may be given. This is valid likewise.
  bool has_hidden_pieces = false;
};

/// A worker's request for leases, which waits until there are jobs for it or its time is up.
struct Poll {
  std::size_t most = 1;
  job::LeaseTerms terms;
  Time until;
  std::function<bool()> is_there;  ///< Whether the worker is still listening.
  /// Exactly one of these two callbacks is called, and only once.
  std::function<void(std::span<const job::Launch>)> answer;
  std::function<void(const Refusal&)> refuse;
  std::int64_t number = 0;  ///< The number that the worker gave this poll, or zero.
  /// All the leases that the worker holds, if it has just started. It has lost any others.
  std::optional<std::vector<std::string>> holding;

  WorkerState* worker = nullptr;
  std::vector<JobId> picked;
};

/// A worker's hold on one job. The lease of a job in shared-memory slots has no token and never expires.
struct Lease {
  /// Returns whether a success reported at `now` is too far past the job's timeout to count.
  [[nodiscard]] bool is_late(Time now) const {
    return now > overdue - grace - limits::report_patience + limits::timeout_slack;
  }

  WorkerState* worker = nullptr;  ///< This is null once there is an outcome.
  std::string caller;
  std::string token;
  int attempt = 0;
  std::shared_ptr<const Resources> need;  ///< Its stream's, or null if the job died with its server.
  Devices devices;
  job::LeaseTerms terms;
  std::int64_t poll = 0;
  Time renewed;
  Time expires = Time::max();
  Time deadline = Time::max();  ///< The end of the job's timeout.
  Time overdue = Time::max();   ///< The deadline plus a grace period. No renewal goes past it.
  Duration grace{};
  int requeue_on = 0;
  Duration timeout{};  ///< The timeout that the policy gave the job in place of its own, or zero.
  Time since;
  WallTime started;
  /// A restored lease has this until it is renewed. It is how long the job is known to have run.
  std::optional<Duration> known_runtime;
  /// The time in which no server watched the job. The policy leaves it out until the worker is heard from.
  Duration outage{};
  bool stop = false;
  /// If the job is being stopped in order to run again, this has the ending and the reason to record.
  std::optional<std::pair<job::Ending, std::string>> put_back;
  bool was_told_of_timeout = false;
  bool has_died_with_its_server = false;
  bool is_adopted = false;           ///< An earlier server gave its job to a process on this machine.
  bool is_revoked = false;           ///< Its worker was declared dead, so it is not renewed.
  std::vector<std::string> typed;    ///< What its worker has yet to be sent for its terminal.
  std::vector<job::Signal> signals;  ///< Likewise, for its processes.
  std::optional<job::Progress> progress;
  std::optional<job::Outcome> outcome;  ///< This is kept until it is committed.
};

/// The reply to a worker that renews or ends some leases. Both lists hold lease tokens.
struct LeaseNews {
  std::vector<std::string> stale;    ///< These have expired, have already ended, or are not the caller's.
  std::vector<std::string> to_stop;  ///< Their jobs are cancelled, or past their timeouts.
  std::map<std::string, std::vector<std::string>> typed;
  std::map<std::string, std::vector<job::Signal>> signals;
};

/// What a worker says of one attempt, besides how it ended.
struct Report {
  std::optional<Duration> runtime;
  std::optional<job::Consumption> used;
  std::shared_ptr<const std::string> result;
};

/// Returns the id of the job, with which a lease's token starts.
JobId job_of(std::string_view token);

}  // namespace fairfeed::queue

// What the dispatcher knows of workers, of their requests for jobs, and of the jobs that they have.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "core/limits.h"
#include "queue/capacity.h"
#include "queue/terms.h"
#include "slots/outlet.h"

namespace fairfeed::queue {

/// What a worker says of itself.
struct Offer {
  std::string caller;  ///< This is Caller::id.
  std::string name;    ///< This is empty if each of its requests stands alone.
  Resources has;
  std::vector<std::string_view> kinds;
  std::size_t slots = 0;  ///< How many jobs it runs at once, or zero if it does not say.
};

/// One `fairfeed work`, or the like. It either takes its jobs from shared memory, or leases them.
struct WorkerState {
  [[nodiscard]] std::size_t slots() const {
    return outlet ? outlet->workers() : std::max(said_slots, leases);
  }
  [[nodiscard]] bool is_present() const {
    return leases > 0 || polls > 0 || (outlet && outlet->workers() > 0);
  }

  std::string caller;
  std::string name;
  Capacity capacity;
  std::unique_ptr<slots::SlotOutlet> outlet;
  std::filesystem::path own_folder;  ///< Its outlet's folder, unless that is the queue's.
  bool retiring = false;
  std::size_t said_slots = 0;
  std::size_t leases = 0;
  std::size_t polls = 0;
  Time seen;
  int passes = 0;                ///< How many jobs have passed one that would fit if this were emptier.
  std::optional<JobId> awaited;  ///< The job for which it now keeps its room.
};

/// A worker's request for leases, which waits until there are jobs for it or its time is up.
struct Poll {
  std::size_t most = 1;
  Duration length{};  ///< How long each lease lasts.
  Time until;
  std::function<bool()> is_there;  ///< Whether the worker is still listening.
  /// One of these two is called, once.
  std::function<void(std::span<const job::Launch>)> answer;
  std::function<void(const Refusal&)> refuse;
  std::int64_t number = 0;  ///< The worker's own number for it, or zero.

  WorkerState* worker = nullptr;
  std::vector<JobId> picked;
};

/// A job that a worker has. One in the slots has no token and never expires.
struct Lease {
  /// Whether a success that is reported now came too late to count.
  [[nodiscard]] bool is_late(Time now) const {
    return now > overdue - limits::timeout_grace + limits::timeout_slack;
  }

  WorkerState* worker = nullptr;  ///< This is null once there is an outcome.
  std::string caller;
  std::string token;
  int attempt = 0;
  Resources need;
  Devices devices;
  Duration length{};
  std::int64_t poll = 0;
  Time expires = Time::max();
  Time deadline = Time::max();  ///< The end of the job's timeout.
  Time overdue = Time::max();   ///< The same, with a grace.
  Time since;
  WallTime started;
  bool stop = false;
  bool was_told_of_timeout = false;
  bool has_died_with_its_server = false;
  std::optional<job::Outcome> outcome;  ///< This is kept until it is committed.
};

/// What a worker is told when it renews or ends some leases.
struct LeaseNews {
  std::vector<std::string> stale;    ///< These are late, repeated or another's.
  std::vector<std::string> to_stop;  ///< Their jobs are cancelled, or past their timeouts.
};

/// A lease's token starts with its job's id.
JobId job_of(std::string_view token);

}  // namespace fairfeed::queue

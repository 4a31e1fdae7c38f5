// The feeder's Outlet in a queue. It hands jobs to every worker, and keeps each one's lease until its outcome
// is stored.
#pragma once

#include <list>
#include <unordered_map>

#include "feeder/outlet.h"
#include "queue/workers.h"
#include "store/logs.h"
#include "store/lookup.h"

namespace fairfeed::queue {

class Dispatcher final : public feeder::Outlet, public os::Waitable {
 public:
  struct Options {
    std::optional<store::FileLogs> logs;  ///< The workers in slots write here, or else to their own output.
    std::int64_t log_limit = 0;
    std::optional<std::string> owner;  ///< The account for a job that names none.
    std::uint64_t first_token = 0;
    bool notices_stalls = false;  ///< Turns come when `next_timer` says, so a gap between two is a stall.
  };
  using Tokens = std::span<const std::string>;

  explicit Dispatcher(Options options) : options_(std::move(options)), next_token_(options_.first_token) {}
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  ~Dispatcher() override;

  /// Time in which the server stalled is added to every lease, as no worker could renew one then.
  void set_time(Now now);

  /// Opens `count` slots in `folder`, for a worker on this machine. If they are `temporary`, they go with
  /// their folder soon after the worker does.
  void open_slots(const std::filesystem::path& folder, const Offer& offer, std::size_t count, bool temporary);
  /// The slots in the folder of that name get no more jobs, and go when they have none.
  void retire_slots(const std::string& name);

  /// Throws a Refusal if there are too many workers.
  void add_poll(const Offer& offer, Poll poll);
  void refuse_polls_of(const std::string& caller, const Refusal& refusal);
  /// Takes back the jobs of those polls, whose answers the caller will never hear.
  void take_back(const std::string& caller, std::span<const std::int64_t> polls);
  /// Ends the polls whose workers have hung up.
  void drop_deserted_polls();

  // leases.cpp

  /// Returns null unless the caller holds that lease.
  [[nodiscard]] const Lease* find(const std::string& caller, const std::string& token) const;
  LeaseNews renew(const std::string& caller, Tokens tokens);
  /// With `in_time`, the worker has kept the timeout itself, and its report may have been delayed.
  LeaseNews complete(const std::string& caller, Tokens tokens, bool in_time);
  LeaseNews fail(const std::string& caller, Tokens tokens, const job::Outcome& outcome);
  /// Ends a job's lease. It fills in which attempt that was and, unless the outcome has a start, when it ran.
  void end(JobId job, job::Outcome outcome);
  /// Asks the job's worker to end it.
  void stop(JobId job);
  /// Prepares for a new feeder. It forgets what the database does not know, and restores what only that
  /// knows.
  void reconcile(const std::vector<store::Claim>& claims, const store::Lookup& lookup);

  /// Takes back the jobs that were chosen ahead, as the choice may now be another.
  void reconsider();
  /// Hands out no more jobs.
  void drain();
  [[nodiscard]] bool is_draining() const { return draining_; }
  /// After `drain`, hangs up on the workers in slots, and counts their jobs as interrupted.
  void dismiss_slots();

  /// Answers the polls whose time is up, and forgets the workers that have gone.
  void tidy();
  [[nodiscard]] Time next_timer() const;
  os::Clock::time_point before_sleep(std::vector<pollfd>& events) override {
    return outlets_.before_sleep(events);
  }
  void after_sleep(std::span<const pollfd> events) override { outlets_.after_sleep(events); }

  [[nodiscard]] const std::map<std::string, WorkerState>& workers() const { return workers_; }
  [[nodiscard]] const std::unordered_map<JobId, Lease>& leases() const { return leases_; }
  /// The number of jobs that the workers in slots have.
  [[nodiscard]] std::size_t in_slots() const;
  /// The names of the resources that the connected workers have.
  [[nodiscard]] std::set<std::string> resource_names() const;
  /// This goes up whenever jobs are handed out, or their outcomes are stored.
  [[nodiscard]] std::uint64_t progress() const { return progress_; }

  // dispatch.cpp

  std::vector<job::Outcome> collect() override;
  [[nodiscard]] std::size_t room() const override { return 0; }
  void pick(feeder::Picker& picker) override;
  void hand_over(std::span<job::Launch> launches) override;

 private:
  WorkerState& worker_for(const std::string& caller, const std::string& name);
  void close_slots(WorkerState& worker);
  Poll close_poll(std::list<Poll>::iterator poll);

  // leases.cpp
  template <class Act>
  LeaseNews for_each_lease(const std::string& caller, Tokens tokens, Act act);
  Lease& add_lease(JobId job, WorkerState& worker, Lease lease);
  void release(Lease& lease);
  static std::string holder_of(const Lease& lease);
  void restore(const store::Claim& claim, const store::JobRecord& job);
  void start_clock(Lease& lease, Duration timeout, Duration age);
  void extend(Lease& lease) const { lease.expires = std::min(now_.steady + lease.length, lease.overdue); }
  void keep_outcome(Lease& lease, job::Outcome outcome);
  void expire();

  // dispatch.cpp
  bool pick_for(WorkerState& worker, Poll* poll, feeder::Picker& picker, std::vector<Resources>& dry);
  Resources room_of(WorkerState& worker, feeder::Picker& picker);
  void answer_polls(std::span<job::Launch> launches);

  Options options_;
  std::uint64_t next_token_;
  Now now_;
  bool draining_ = false;
  std::map<std::string, WorkerState> workers_;
  std::vector<WorkerState*> local_;  // those that have slots
  os::WaitGroup outlets_;            // of those
  std::list<Poll> polls_;
  std::unordered_map<JobId, Lease> leases_;
  std::vector<JobId> ended_;   // the leases that have outcomes, in order
  std::size_t collected_ = 0;  // how many of those the feeder has
  Time next_expiry_ = Time::max();
  Time next_sweep_ = Time::max();
  std::uint64_t progress_ = 0;
};

}  // namespace fairfeed::queue

// The feeder's Outlet in a queue. It hands jobs to workers, and keeps each job's lease until its outcome is
// stored. A local worker takes its jobs from shared-memory slots, and a remote one polls for them.
#pragma once

#include <list>
#include <unordered_map>

#include "feeder/outlet.h"
#include "job/spool.h"
#include "queue/workers.h"
#include "store/logs.h"
#include "store/lookup.h"
#include "store/machines.h"
#include "store/watch.h"

namespace fairfeed::queue {

class Dispatcher final : public feeder::Outlet, public os::Waitable {
 public:
  struct Options {
    std::optional<store::FileLogs> logs;  ///< Where local workers write logs. If unset, they print instead.
    std::int64_t log_limit = 0;
    std::optional<std::string> owner;  ///< The account for a job that names none.
    std::uint64_t first_token = 0;
    bool notices_stalls = false;  ///< Set this if turns follow `next_timer`, so a long gap means a stall.
    std::filesystem::path spool;  ///< If set, local jobs have their records here, and outlive this process.
  };
  using Tokens = std::span<const std::string>;
  using Reports = std::span<const Report>;  ///< One for each token, or none.

  explicit Dispatcher(Options options);
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  ~Dispatcher() override;

  /// Sets the current time. If the server has stalled, it extends every lease by the time that was lost,
  /// since no worker could renew one meanwhile.
  void set_time(Now now);

  /// Opens shared-memory slots in `folder`, for a worker on this machine. `count` is the most jobs that they
  /// can hold, running or picked in advance. If they are `temporary`, they and their folder are removed soon
  /// after the worker has gone.
  void open_slots(const std::filesystem::path& folder, const Offer& offer, std::size_t count, bool temporary);
  /// If that worker's slots are open already, updates what it has, and returns their folder.
  std::optional<std::filesystem::path> reopen_slots(const Offer& offer);
  /// Stops giving jobs to the temporary slots in the folder of that name, and closes them once empty.
  void retire_slots(const std::string& name);

  /// Holds a worker's poll until there are jobs for it. Throws a Refusal if the queue has too many workers.
  void add_poll(const Offer& offer, Poll poll);
  void refuse_polls_of(const std::string& caller, const Refusal& refusal);
  /// Requeues the jobs leased to the polls with these numbers, whose replies never reached the caller.
  void take_back(const std::string& caller, std::span<const std::int64_t> polls);
  /// Expires the polls whose workers have disconnected, so that the next `tidy` closes them.
  void drop_deserted_polls();

  // These are defined in leases.cpp.

  /// Returns the lease with that token, or null if the caller does not hold it.
  [[nodiscard]] const Lease* find(const std::string& caller, const std::string& token) const;
  /// `progress` has one item for each token, or none.
  LeaseNews renew(const std::string& caller, Tokens tokens,
                  std::span<const std::optional<job::Progress>> progress = {});
  /// Ends the leases as successes, or as timeouts if they are late. With `in_time`, the worker vouches that
  /// the jobs met their timeouts, so a delayed request still counts.
  LeaseNews complete(const std::string& caller, Tokens tokens, bool in_time, Reports reports);
  LeaseNews fail(const std::string& caller, Tokens tokens, const job::Outcome& outcome, Reports reports);
  /// Ends a job's lease with this outcome. It fills in the attempt, and the start and run time if missing.
  void end(JobId job, job::Outcome outcome);
  /// Asks the job's worker to end it.
  void stop(JobId job);
  /// Does the same, and has the attempt end in this way, with no retry spent, unless its worker reports a
  /// success. `fairfeed work` reports none for a job that it has signalled. Returns false if the job is not
  /// running, or is already being stopped.
  bool put_back(JobId job, job::Ending ending, std::string reason);
  /// Passes a line of job::encode_typing to a job's terminal. Returns false if the job cannot take it yet.
  bool type(JobId job, std::string line);
  /// Passes a signal on to a job. Returns false if the job is not running, or has too many on their way.
  bool signal(JobId job, job::Signal signal);
  /// Takes back the jobs of the workers that `fairfeed workers` lists under that name, which is their alias.
  /// One that may still be alive gets time to stop them.
  void revoke_leases_of(const std::string& alias, const std::string& reason);
  /// Stops the jobs that an earlier server left running on this machine. They otherwise go on, so this is
  /// only for a server that has been told to stop all its jobs.
  void stop_adopted();
  /// Makes the leases agree with the stored claims, before a new feeder starts. It drops each lease that has
  /// no claim, and restores one for each claim that has no lease. A restored job whose worker is never heard
  /// from again is charged only for the time that `watch` knows of.
  void reconcile(const std::vector<store::Claim>& claims, const store::Lookup& lookup,
                 const store::Watch& watch);
  /// Returns what a later server needs to know of the leases as they are now.
  [[nodiscard]] store::Watch watch() const;
  /// Returns the jobs that have turned out, since the last call, to have been held through an outage.
  std::vector<JobId> take_survivors() { return std::exchange(survivors_, {}); }
  /// Takes from these records what the workers of restored leases have. A busy worker does not poll, so it
  /// may not say so again for as long as its jobs run.
  void recall(const std::vector<store::MachineRecord>& records);

  /// Gives no jobs to the workers that an admin has drained or declared dead.
  void set_marks(const Marks& marks);
  /// If set, a slot that a long job leaves stays free for a moment, so that a job that depended on it can
  /// compete.
  void set_patient(bool is_patient) { is_patient_ = is_patient; }

  /// Says whether the jobs' needs include their lengths. Until they do, a worker with a time limit gets no
  /// job.
  void set_knows_lengths(bool knows) { knows_lengths_ = knows; }

  /// Takes back the jobs that wait unstarted in the slots, because the scheduler might now pick others. Their
  /// charges are refunded, and they have had no attempt.
  void reconsider();
  /// Stops handing out jobs, and lets the running ones finish.
  void drain();
  [[nodiscard]] bool is_draining() const { return draining_; }
  /// Disconnects the local workers, and counts their jobs as interrupted. Call `drain` first.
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
  /// Returns the job's lease, or null unless a worker still has the job.
  [[nodiscard]] const Lease* held_lease(JobId job) const {
    const auto found = leases_.find(job);
    return found == leases_.end() || found->second.worker == nullptr ? nullptr : &found->second;
  }
  /// Visits the local workers, and those that have polled since the last call.
  void for_each_heard_from(const std::function<void(const WorkerState&)>& visit);
  /// Returns the number of jobs that are in the slots of local workers.
  [[nodiscard]] std::size_t in_slots() const;
  /// Returns the number of worker processes that have joined the slots.
  [[nodiscard]] std::size_t local_processes() const;
  /// Returns the names of the resources that the connected workers have.
  [[nodiscard]] std::set<std::string> resource_names() const;
  /// Returns the names of the machines that were forgotten in the last week, each with when. Some may be
  /// back.
  [[nodiscard]] const std::map<std::string, Time>& departed() const { return departed_; }
  /// Returns a counter that goes up whenever jobs are handed out or their outcomes are stored.
  [[nodiscard]] std::uint64_t progress() const { return progress_; }

  // These implement feeder::Outlet, and are defined in dispatch.cpp. In each turn the feeder calls `collect`
  // for the outcomes, `pick` to choose jobs and their workers, and after its commit `hand_over`. `room` is
  // for outlets whose workers are all alike, so here it is zero.

  std::vector<job::Outcome> collect() override;
  [[nodiscard]] std::size_t room() const override { return 0; }
  void pick(feeder::Picker& picker) override;
  void hand_over(std::span<job::Launch> launches) override;
  [[nodiscard]] std::optional<std::size_t> free_slots(core::MachineId machine) const override;
  void preempt(JobId job) override { put_back(job, job::Ending::preempted, ""); }

 private:
  WorkerState& worker_for(const std::string& caller, const std::string& name);
  void set_alias(WorkerState& worker, const std::string& alias);
  void close_slots(WorkerState& worker);
  Poll close_poll(std::list<Poll>::iterator poll);

  // These are defined in leases.cpp.
  template <class Act>
  LeaseNews for_each_lease(const std::string& caller, Tokens tokens, Act act);
  Lease& add_lease(JobId job, WorkerState& worker, Lease&& lease);
  static void release(Lease& lease);
  static std::string holder_of(const Lease& lease);
  void restore(const store::Claim& claim, const store::JobRecord& job, const store::Watch& watch);
  void hear_of(JobId job, Lease& lease);
  void start_clock(Lease& lease, const job::Work& work, Duration age);
  void extend(Lease& lease) const;
  void end_as_reported(JobId job, job::Outcome outcome, const Report& report);
  void give_up_all_but(const WorkerState& worker, const std::vector<std::string>& held);
  void look_at_adopted();
  void keep_outcome(Lease& lease, job::Outcome outcome);
  void expire();

  // These are defined in dispatch.cpp.
  void offer_workers(core::Machines& machines);
  void hide_pieces(WorkerState& worker, core::Machines& machines) const;
  void give(const feeder::Picker::Pick& pick, Devices devices, WorkerState& worker, feeder::Picker& picker);
  void answer_polls(std::span<job::Launch> launches);

  Options options_;
  std::uint64_t next_token_;
  std::optional<job::Spool> spool_;
  Marks marks_;
  bool is_patient_ = false;
  bool knows_lengths_ = false;
  bool has_swept_spool_ = false;
  Time next_look_ = Time::max();  // at the adopted jobs
  Time next_rest_end_ = Time::max();
  Now now_;
  bool draining_ = false;
  std::map<std::string, WorkerState> workers_;
  std::unordered_map<core::MachineId, WorkerState*> by_machine_;
  std::map<std::string, Time> departed_;
  std::vector<core::MachineId> gone_;  // the machines that the feeder has yet to be told are gone
  std::set<core::MachineId> heard_from_;
  std::uint64_t machines_made_ = 0;
  bool has_a_new_feeder_ = true;
  std::vector<WorkerState*> local_;  // the workers that use shared-memory slots
  os::WaitGroup outlets_;            // the outlets of `local_`
  std::list<Poll> polls_;
  std::unordered_map<JobId, Lease> leases_;
  std::vector<JobId> survivors_;
  std::vector<JobId> ended_;   // the jobs whose leases have an outcome, oldest first
  std::size_t collected_ = 0;  // how many of `ended_` the feeder has collected
  // The leases whose outcomes were in the last commit. That may still fail, and not every outcome is sent
  // again.
  std::vector<std::unordered_map<JobId, Lease>::node_type> last_ended_;
  Time next_expiry_ = Time::max();
  Time next_sweep_ = Time::max();
  std::uint64_t progress_ = 0;
};

}  // namespace fairfeed::queue

// The center of a running queue. It owns the store, the feeder and the dispatcher, and carries out commands.
#pragma once

#include "feeder/feeder.h"
#include "queue/configuration.h"
#include "queue/dispatcher.h"
#include "queue/handler_figures.h"
#include "queue/health.h"
#include "queue/member_controls.h"
#include "queue/meter.h"
#include "queue/pools.h"
#include "queue/recurring.h"
#include "queue/roster.h"
#include "queue/submission.h"
#include "store/import.h"
#include "store/source.h"

namespace fairfeed::queue {

/// A server, a command that finds no server, and `fairfeed run` each have one of these.
///
/// A command writes within the open transaction, which the next `turn` commits. If a command throws a
/// Refusal, roll back its savepoint. After any other exception, call `fail`, and the service reloads its
/// state from the database. The service reads no clock and never sleeps.
class Service final : public os::Waitable {
 public:
  Service(store::Database& database, Options options, Now now);

  void set_time(Now now);
  /// Does a slice of maintenance if asked to, lets the feeder record outcomes and start jobs, and commits.
  void turn(bool with_maintenance = true);
  void fail(const std::exception& error);

  /// Returns whether it serves workers, but has not yet read their stored leases. Its first turn does that.
  [[nodiscard]] bool lacks_leases() const { return options_.serving && !options_.run && !has_read_leases_; }
  /// Returns whether a database error shows that the database is damaged. Call it for every such error.
  bool note_damage(const std::exception& error) { return health_.note_damage(error); }
  /// These return when `turn` is next due: for the feeder and maintenance, and for leases and polls.
  [[nodiscard]] Time next_timer() const;
  [[nodiscard]] Time next_timer_of_workers() const {
    return feeder_ ? dispatcher_.next_timer() : Time::max();
  }
  /// These wait only for the local workers. The caller must also wake for the two timers above.
  os::Clock::time_point before_sleep(std::vector<pollfd>& events) override;
  void after_sleep(std::span<const pollfd> events) override { dispatcher_.after_sleep(events); }
  /// Stores the usage and any deferred writes. Call it after the last turn.
  void checkpoint();
  [[nodiscard]] store::Transaction& transaction() { return store_.transaction; }
  [[nodiscard]] const store::Transaction& transaction() const { return store_.transaction; }

  // The commands of users, in commands.cpp.

  /// Marks the queue as shared, so that `fairfeed run` refuses it. Call this before any command that adds
  /// jobs or changes settings.
  void make_shared();
  Submission begin_submission(const Caller& caller, std::optional<std::int64_t> upload);
  /// Begins adding a run's jobs, and fills in `options.place`. Call it before the first turn.
  std::unique_ptr<store::Import> begin_import(store::Import::Options options);
  std::int64_t begin_upload(const Caller& caller);
  /// Commits an upload, and returns whether all its jobs are visible yet. It is safe to call again.
  bool commit_upload(const Caller& caller, std::int64_t upload);
  void discard_upload(const Caller& caller, std::int64_t upload);
  /// Makes a later turn look for jobs that applications have inserted through SQL.
  void expect_arrivals() { store_.arrivals.hear(); }
  /// Each changes a slice of the jobs, leaves the rest in `ids`, and returns how many it changed.
  std::size_t cancel(store::JobIds& ids, const Caller& caller);
  std::size_t boost(store::JobIds& ids, std::int64_t priority);
  std::size_t retry(store::JobIds& ids, bool also_cancelled, const Caller& caller);
  /// Deletes those of the jobs that have ended, with their logs and results, and takes them out of `ids`. One
  /// that another job has yet to hear of stays for now.
  void delete_ended(std::vector<JobId>& ids);
  /// Returns whether jobs that failed with a job that has been retried have yet to be retried too.
  [[nodiscard]] bool is_reviving() { return may_maintain() && store_.lifecycle.casualties().may_have_due(); }
  [[nodiscard]] Recurring& recurring() { return recurring_; }
  bool type(JobId job, std::string line) { return known_leases().type(job, std::move(line)); }
  /// Each acts on those of the jobs that are running, empties `ids`, and returns how many those were.
  /// `requeue` stops them, so that they run again.
  std::size_t requeue(store::JobIds& ids, const Caller& caller);
  std::size_t signal(store::JobIds& ids, job::Signal signal);
  /// No job is deleted for as long as the result is kept.
  [[nodiscard]] std::shared_ptr<const void> hold_deletion() const { return deletion_holds_; }

  // The commands of admins.

  /// Stores a policy, which takes effect at the end of the turn. Throws a Refusal if it cannot be used.
  void apply(const PolicyFile& policy);
  /// A change of a user's labels applies to their unfinished jobs too.
  void set_members(std::map<std::string, store::Member> members);
  void set_paused(bool paused);
  void set_paused_handler(const std::string& handler, bool paused);
  void set_paused_label(const job::Labels::value_type& label, bool paused);
  /// Keeps what the controller of a pool says of it, and takes back the jobs of the pilots that have `ended`.
  void report_pool(Pool pool, std::span<const std::string> ended);
  /// Drains a worker, resumes it or declares it dead, which also takes back its jobs.
  void mark_worker(const std::string& alias, Mark mark, const Caller& caller);
  /// Refuses the polls of a caller whose token is revoked, and removes their schedules.
  void turn_away(const std::string& caller);

  // The commands of workers. Most only forward to Dispatcher, which describes them.

  void open_slots(const std::filesystem::path& folder, const Offer& offer, std::size_t count, bool temporary);
  std::optional<std::filesystem::path> reopen_slots(const Offer& offer);
  void update_slots(const Offer& offer) { dispatcher_.reopen_slots(offer); }
  void retire_slots(const std::string& name) { dispatcher_.retire_slots(name); }
  /// Requeues the jobs of the `unanswered` polls, and adds this one. That cannot be rolled back, so it
  /// releases the request's savepoint.
  void poll(const Offer& offer, Poll poll, std::span<const std::int64_t> unanswered = {});
  /// Puts back a poll whose jobs were picked, but never stored.
  void poll_again(const Offer& offer, Poll poll) { dispatcher_.add_poll(offer, std::move(poll)); }
  void drop_deserted_polls() { dispatcher_.drop_deserted_polls(); }
  [[nodiscard]] HandlerLists& handler_lists() { return handler_lists_; }
  LeaseNews renew(const Caller& caller, Dispatcher::Tokens tokens,
                  std::span<const std::optional<job::Progress>> progress = {}) {
    return known_leases().renew(caller.id, tokens, progress);
  }
  LeaseNews complete(const Caller& caller, Dispatcher::Tokens tokens, bool in_time,
                     Dispatcher::Reports reports = {}) {
    return known_leases().complete(caller.id, tokens, in_time, reports);
  }
  LeaseNews fail_leases(const Caller& caller, Dispatcher::Tokens tokens, const job::Outcome& outcome,
                        Dispatcher::Reports reports = {}) {
    return known_leases().fail(caller.id, tokens, outcome, reports);
  }
  /// Appends to an attempt's log, and returns its new size. With an offset, a resend adds nothing twice. An
  /// offset past the end adds nothing either, unless `skips` says that the worker has dropped what lies
  /// between.
  std::int64_t append_log(const Caller& caller, const std::string& token, std::optional<std::int64_t> offset,
                          std::string_view bytes, bool skips);
  /// Adds a part to an attempt's result if `offset` is where that ends, and returns the result's size.
  std::int64_t append_result(const Caller& caller, const std::string& token, std::int64_t offset,
                             std::string_view bytes);
  /// Throws a Refusal if a result of that size is too large.
  void check_result(std::int64_t size) const;
  void drain() { dispatcher_.drain(); }
  void stop_adopted() { dispatcher_.stop_adopted(); }
  void dismiss_slots() { dispatcher_.dismiss_slots(); }
  /// Answers the polls whose time is up, and forgets the workers that have gone. Call it after each turn.
  void tidy_workers() { dispatcher_.tidy(); }

  // Queries.

  /// Throws a Refusal if this is only a command that has opened the queue, and no server.
  void check_serving() const;
  /// Returns what is known of how long the running jobs have run.
  [[nodiscard]] store::Watch watch_of_leases();
  [[nodiscard]] Now now() const { return now_; }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const Configuration& configuration() const { return configuration_; }
  [[nodiscard]] const Rules& rules() const { return configuration_.rules(); }
  [[nodiscard]] const store::Lookup& lookup() const { return store_.lookup; }
  [[nodiscard]] const store::Barriers& barriers() const { return store_.lifecycle.barriers(); }
  [[nodiscard]] const store::Tallies& tallies() const { return store_.tallies; }
  [[nodiscard]] const store::Logs& logs() const { return *logs_; }
  [[nodiscard]] const store::Results& results() const { return store_.results; }
  [[nodiscard]] const HandlerFigures& handler_figures() const { return handler_figures_; }
  [[nodiscard]] const Dispatcher& dispatcher() const { return dispatcher_; }
  [[nodiscard]] const Pools& pools() const { return pools_; }
  [[nodiscard]] const Health& health() const { return health_; }
  [[nodiscard]] const Meter& meter() const { return meter_; }
  /// Takes the meter's next sample if it is due. Turns skip this on an idle queue, so call it before reading.
  void sample_if_due();
  /// Returns the streams that have a job queued, of any user if `user` is empty.
  [[nodiscard]] std::vector<store::StreamRecord> busy_streams(const std::string& user,
                                                              std::int64_t limit = INT64_MAX) const {
    return store_.lookup.streams(store_.streams.grouping(), user, limit);
  }
  /// Returns the feeder, or null if the service is not serving or the database is failing.
  [[nodiscard]] const feeder::Feeder* feeder() const { return feeder_.get(); }
  /// Explains what holds back the first job of a stream. `feeder()` must not be null.
  [[nodiscard]] std::optional<feeder::Feeder::Explained> explain(store::StreamId stream,
                                                                 const Resources& room) const {
    return feeder_->explain(stream, room);
  }
  /// Returns how long the policy has learned that such a job takes. `feeder()` must not be null.
  [[nodiscard]] std::optional<Duration> learned_runtime(const core::Subject& job,
                                                        const core::Outlook& outlook) const {
    return feeder_->learned_runtime(job, outlook);
  }
  /// Returns whether no job is running or queued, or held until a time. It is false while there is no feeder.
  [[nodiscard]] bool is_finished() const;
  /// Returns when the next held job is due, or nothing if no job is waiting for a time.
  [[nodiscard]] std::optional<WallTime> next_release() const { return store_.lifecycle.next_release(); }
  /// Registers `watcher`, which is then called with each change of a job's state.
  void watch(std::function<void(const job::Event&)> watcher) { store_.events.watch(std::move(watcher)); }

 private:
  [[nodiscard]] Meter::Inputs inputs() const {
    return {*feeder_, dispatcher_, store_.lookup, store_.tallies, now_};
  }
  [[nodiscard]] bool is_active() const;
  void return_dead_jobs();
  void restart();
  void start_feeding();
  void stop_feeding();
  Dispatcher& known_leases();
  [[nodiscard]] feeder::RunningJob running_job_of(const store::Claim& claim, const store::JobRecord& job,
                                                  const store::Placement* placement) const;
  void relabel_running_jobs_of(const std::set<std::string>& users);
  void charge_survivors();
  void place_again(const store::JobRecord& job);
  void count(const feeder::Result& result);
  [[nodiscard]] bool may_maintain() const {
    return health_.failure().empty() && configuration_.is_installed();
  }
  void maintain();
  void save_spending();
  void save_watch();
  void try_to_recover();
  void learn_of(const Offer& offer);

  const Options options_;
  Now now_;
  store::Store store_;
  Configuration configuration_{store_, options_};
  const std::unique_ptr<store::Logs> logs_;
  Dispatcher dispatcher_;
  Recurring recurring_{store_, configuration_};
  Roster roster_{store_.transaction};
  Pools pools_;
  HandlerLists handler_lists_;
  Meter meter_;
  HandlerFigures handler_figures_;
  Health health_{options_.tell, options_.warn};

  std::unique_ptr<store::Source> source_;
  std::unique_ptr<feeder::Feeder> feeder_;
  std::optional<MemberControls> member_controls_;  // for as long as there is a feeder
  bool has_read_leases_ = false;
  bool must_restart_ = options_.serving;  // rebuild the feeder at the end of the turn
  Time last_checkpoint_;                  // when the previous feeder last saved the usage
  std::uint64_t writes_sampled_ = 0;
  Duration wall_clock_ahead_{};  // of the feeder's clock
  Time next_saving_of_spending_;
  Time next_saving_of_watch_;
  const std::shared_ptr<const void> deletion_holds_ = std::make_shared<bool>();
  Time next_deletion_;
  Time next_expiry_of_uploads_;
  JobId logs_removed_to_{};
};

}  // namespace fairfeed::queue

// A queue at work. It holds the store, the feeder and the dispatcher, and carries out commands.
#pragma once

#include "feeder/feeder.h"
#include "queue/configuration.h"
#include "queue/dispatcher.h"
#include "queue/health.h"
#include "queue/meter.h"
#include "queue/submission.h"
#include "store/import.h"
#include "store/source.h"

namespace fairfeed::queue {

/// A server, a command that finds no server, and `fairfeed run` each have one of these.
///
/// A command writes within the open transaction, and the next `turn` commits that. A command that throws a
/// Refusal must have its savepoint rolled back. After any other exception, call `fail`, and the service
/// recovers from the database. It reads no clock and never sleeps.
class Service final : public os::Waitable {
 public:
  Service(store::Database& database, Options options, Now now);

  void set_time(Now now);
  /// Does a slice of maintenance if it may, lets the feeder record outcomes and start jobs, and commits.
  void turn(bool with_maintenance = true);
  void fail(const std::exception& error);
  /// Call this for any error of the database. It returns whether that shows damage.
  bool note_damage(const std::exception& error) { return health_.note_damage(error); }
  /// When to call `turn` for the feeder or for maintenance, and when to call it for the workers.
  [[nodiscard]] Time next_timer() const;
  [[nodiscard]] Time next_timer_of_workers() const {
    return feeder_ ? dispatcher_.next_timer() : Time::max();
  }
  /// These wait for the workers in slots, and not for the timers.
  os::Clock::time_point before_sleep(std::vector<pollfd>& events) override;
  void after_sleep(std::span<const pollfd> events) override { dispatcher_.after_sleep(events); }
  /// Stores all that has been held back. Call it after the last turn.
  void checkpoint();
  [[nodiscard]] store::Transaction& transaction() { return store_.transaction; }
  [[nodiscard]] const store::Transaction& transaction() const { return store_.transaction; }

  // The commands of users, in commands.cpp.

  /// Call this before any change to a shared queue. After it, `run` leaves the queue alone.
  void make_shared();
  Submission begin_submission(const Caller& caller, std::optional<std::int64_t> upload);
  /// This is how a run adds its jobs, before its first turn. It fills in `options.place`.
  std::unique_ptr<store::Import> begin_import(store::Import::Options options);
  std::int64_t begin_upload(const Caller& caller);
  /// It may be called again, and returns whether all the upload's jobs can now be seen.
  bool commit_upload(const Caller& caller, std::int64_t upload);
  void discard_upload(const Caller& caller, std::int64_t upload);
  /// Call this when an application may have stored jobs through SQL.
  void expect_arrivals() { store_.arrivals.hear(); }
  /// Each changes a slice of the jobs, leaves the rest in `ids`, and returns how many it changed.
  std::size_t cancel(store::JobIds& ids, const Caller& caller);
  std::size_t boost(store::JobIds& ids, std::int64_t priority);
  std::size_t retry(store::JobIds& ids, bool also_cancelled);

  // The commands of admins.

  /// The policy comes into force at the end of the turn.
  void apply(const PolicyFile& policy);
  void set_member(const std::string& user, const store::Member& member);
  void set_paused(bool paused);
  /// Refuses the polls of a caller whose token is revoked.
  void turn_away(const std::string& caller);

  // The commands of workers. Dispatcher describes those that it carries out.

  void open_slots(const std::filesystem::path& folder, const Offer& offer, std::size_t count, bool temporary);
  void retire_slots(const std::string& name) { dispatcher_.retire_slots(name); }
  /// It first takes back the jobs of the `unanswered` polls. It releases the savepoint, since the poll stays.
  void poll(const Offer& offer, Poll poll, std::span<const std::int64_t> unanswered = {});
  void drop_deserted_polls() { dispatcher_.drop_deserted_polls(); }
  LeaseNews renew(const Caller& caller, Dispatcher::Tokens tokens) {
    return dispatcher_.renew(caller.id, tokens);
  }
  LeaseNews complete(const Caller& caller, Dispatcher::Tokens tokens, bool in_time) {
    return dispatcher_.complete(caller.id, tokens, in_time);
  }
  LeaseNews report(const Caller& caller, Dispatcher::Tokens tokens, const job::Outcome& outcome) {
    return dispatcher_.fail(caller.id, tokens, outcome);
  }
  /// Returns the log's new size. With an offset, a part that is sent twice is written once.
  std::int64_t append_log(const Caller& caller, const std::string& token, std::optional<std::int64_t> offset,
                          std::string_view bytes);
  void drain() { dispatcher_.drain(); }
  void dismiss_slots() { dispatcher_.dismiss_slots(); }
  /// Call this after each turn. It answers the polls whose time is up.
  void tidy_workers() { dispatcher_.tidy(); }

  // Questions.

  [[nodiscard]] Now now() const { return now_; }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const Configuration& configuration() const { return configuration_; }
  [[nodiscard]] const Rules& rules() const { return configuration_.rules(); }
  [[nodiscard]] const store::Lookup& lookup() const { return store_.lookup; }
  [[nodiscard]] const store::Tallies& tallies() const { return store_.tallies; }
  [[nodiscard]] const store::Logs& logs() const { return *logs_; }
  [[nodiscard]] const Dispatcher& dispatcher() const { return dispatcher_; }
  [[nodiscard]] const Health& health() const { return health_; }
  [[nodiscard]] const Meter& meter() const { return meter_; }
  /// An idle queue is sampled for the meter only when someone looks.
  void sample_if_due();
  /// Returns the streams that have a job queued, of any user if `user` is empty.
  [[nodiscard]] std::vector<store::StreamRecord> busy_streams(const std::string& user,
                                                              std::int64_t limit = INT64_MAX) const {
    return store_.lookup.streams(store_.streams.grouping(), user, limit);
  }
  /// This is null unless it is serving, and the database is taking writes.
  [[nodiscard]] const feeder::Feeder* feeder() const { return feeder_.get(); }
  /// As feeder::Feeder::explain, which there must be.
  [[nodiscard]] std::optional<feeder::Feeder::Explained> explain(store::StreamId stream,
                                                                 const Resources& room) const {
    return feeder_->explain(stream, room);
  }
  /// Whether no job is running, queued or held. It must be serving.
  [[nodiscard]] bool is_finished() const;
  /// When the next held job is due, unless they all wait for other jobs.
  [[nodiscard]] std::optional<WallTime> next_release() const { return store_.lifecycle.next_release(); }
  /// From now on it calls `watcher` with each change of a job's state.
  void watch(std::function<void(const job::Event&)> watcher) { store_.events.watch(std::move(watcher)); }

 private:
  [[nodiscard]] Meter::Scene scene() const {
    return {*feeder_, dispatcher_, store_.lookup, store_.tallies, now_};
  }
  [[nodiscard]] bool is_stirring() const;
  void return_dead_jobs();
  void restart();
  void start_feeding();
  void stop_feeding();
  [[nodiscard]] feeder::Adoptee adoptee_of(const store::Claim& claim, const store::JobRecord& job,
                                           const store::Placement* placement) const;
  void give_share(const std::vector<std::string>& keys);
  void maintain();
  void try_to_recover();
  void learn_of(const Offer& offer);

  const Options options_;
  Now now_;
  store::Store store_;
  Configuration configuration_{store_, options_};
  const std::unique_ptr<store::Logs> logs_;
  Dispatcher dispatcher_;
  Meter meter_;
  Health health_{options_.tell, options_.warn};

  std::unique_ptr<store::Source> source_;
  std::unique_ptr<feeder::Feeder> feeder_;
  bool must_restart_ = options_.serving;           // the feeder is to be made anew at the end of the turn
  std::map<std::string, core::Share> new_shares_;  // those that were set since it was made
  Time last_checkpoint_;                           // of an earlier feeder of this service
  std::uint64_t writes_sampled_ = 0;
  Time next_deletion_;
  Time next_expiry_of_uploads_;
  JobId logs_removed_to_{};
};

}  // namespace fairfeed::queue

#include "queue/service.h"

#include <deque>

#include "policy/build.h"
#include "store/spending.h"

namespace fairfeed::queue {
namespace {

using namespace std::chrono_literals;

constexpr Duration save_watch_every = std::chrono::minutes{1};
constexpr int slices_at_a_start = 40;  // enough to regroup a small queue before any job starts
constexpr int slices_at_a_recovery = 10;
constexpr Duration upload_patience = 10min;

std::unique_ptr<store::Logs> logs_of(const Options& options, store::Transaction& transaction) {
  if (options.folder.empty()) return std::make_unique<store::TableLogs>(transaction);
  return std::make_unique<store::FileLogs>(options.folder);
}

Dispatcher::Options dispatching(const Options& options) {
  if (options.run) return {};
  return {store::FileLogs{options.folder},
          options.log_limit,
          options.owner,
          options.first_token,
          options.stopwatch != nullptr,
          options.has_spool ? spool_in(options.folder) : std::filesystem::path{}};
}

std::vector<JobId> jobs_in(std::span<const store::Claim> claims) {
  std::vector<JobId> ids;
  ids.reserve(claims.size());
  for (const store::Claim& claim : claims) ids.push_back(claim.job);
  return ids;
}

}  // namespace

// This first ends the last server's record of its workers, before any new event could pass for its last. A
// command that runs without a server also requeues the jobs that died with that one. If either fails, as on a
// full disk, it is left for a server's first turn.
Service::Service(store::Database& database, Options options, Now now)
    : options_(std::move(options)),
      store_(
          database, options_.run ? store::Mode::run : store::Mode::shared,
          [this](const job::Spec& job) { return rules().try_to_place(job); },
          [this](store::JobRecord& job) { return configuration_.relabel(job); }),
      logs_(logs_of(options_, store_.transaction)),
      dispatcher_(dispatching(options_)) {
  set_time(now);
  next_saving_of_watch_ = now.steady + save_watch_every;
  store_.lifecycle.set_least_deferred(options_.least_deferred);
  if (options_.run || !store::is_shared(database)) return;
  try {
    store::close_old_machines(store_.transaction);
    if (!options_.serving) {
      make_shared();
      return_dead_jobs();
    }
    store_.transaction.commit();
  } catch (const store::DatabaseError&) {
    store_.transaction.roll_back();
  }
}

// Requeues the jobs that died with the last run, or with a server of a release that kept no spool.
void Service::return_dead_jobs() {
  std::vector<store::Claim> dead = store_.claims.all();
  std::erase_if(dead, [](const store::Claim& claim) { return !claim.holder.empty(); });
  std::vector<feeder::Result> results;
  for (const store::JobRecord& job : store_.lookup.jobs(jobs_in(dead))) {
    const feeder::Row row{job.stream, job.place(), {}, {}, dead.at(results.size()).tries};
    results.emplace_back(feeder::judge(row, 0, {job.id, row.tries.attempts, job::Ending::interrupted})).user =
        job.user;
  }
  store_.lifecycle.finish(results, {});
}

void Service::set_time(Now now) {
  now_ = now;
  store_.lifecycle.set_time(now.wall);
  dispatcher_.set_time(now);
}

void Service::turn(bool with_maintenance) {
  if (health_.should_try_again(now_.steady)) try_to_recover();
  if (with_maintenance && may_maintain()) maintain();
  if (is_active()) sample_if_due();
  if (feeder_) {
    if (!options_.run) roster_.update(dispatcher_, now_, configuration_.is_paused());
    dispatcher_.set_patient(!options_.run && store_.lifecycle.dependencies().may_have_any());
    charge_survivors();
    feeder_->turn(now_.steady);
  } else {
    store_.transaction.commit();
    store_.streams.drop_news();
  }
  if (must_restart_ && health_.failure().empty()) restart();
  health_.tell_if_recovered(now_.steady);
}

// Each cleanup is rescheduled before it runs, so that one that meets a damaged page does not fail every turn.
void Service::maintain() {
  if (store_.arrivals.may_have_more() && !must_restart_) admit_arrivals(store_, configuration_);
  store_.maintenance.work();
  if (feeder_ && now_.steady >= next_saving_of_spending_) save_spending();
  if (!feeder_ || options_.run) return;
  if (now_.steady >= next_saving_of_watch_) save_watch();
  if (now_.wall >= recurring_.next_time() && !must_restart_) recurring_.fire_one(now_);
  if (deletion_holds_.use_count() > 1) next_deletion_ = std::max(next_deletion_, now_.steady + 100ms);
  if (now_.steady >= next_deletion_ && store_.maintenance.may_delete()) {
    next_deletion_ = now_.steady + std::clamp<Duration>(configuration_.keep() / 10, 100ms, 1h);
    if (store_.maintenance.delete_old(now_.wall - configuration_.keep(),
                                      std::bind_front(&store::Logs::remove, logs_.get())))
      next_deletion_ = now_.steady + 5ms;
  }
  if (now_.steady >= next_expiry_of_uploads_) {
    next_expiry_of_uploads_ = now_.steady + 1min;
    store_.uploads.expire(now_.wall - upload_patience);
  }
}

// What is not saved at a crash is only that of the jobs that ended since, as running jobs are counted again.
void Service::save_spending() {
  next_saving_of_spending_ = now_.steady + 10s;
  store::write_spending(store_.transaction, feeder_->take_unsaved_spending(), wall_clock_ahead_);
}

void Service::save_watch() {
  next_saving_of_watch_ = now_.steady + save_watch_every;
  if (!dispatcher_.leases().empty()) store::write_watch(store_.transaction.begin(), dispatcher_.watch());
}

store::Watch Service::watch_of_leases() {
  return options_.serving ? dispatcher_.watch() : store::read_watch(store_.transaction.database());
}

void Service::fail(const std::exception& error) {
  store_.transaction.roll_back();
  dispatcher_.drop_deserted_polls();
  stop_feeding();
  health_.fail(error, now_.steady);
}

// A full disk lets no row be deleted, so this makes room by removing the log files of expired jobs. It then
// tests the database with one small write, because starting a feeder can take seconds.
void Service::try_to_recover() {
  const bool removes_logs = options_.serving && !options_.folder.empty() && health_.damage().empty();
  for (int slice = 0; removes_logs && slice < slices_at_a_recovery; ++slice) {
    for (const auto& [job, attempts] :
         store_.maintenance.find_old(now_.wall - configuration_.keep(), logs_removed_to_))
      logs_->remove(job, attempts);
    if (logs_removed_to_ == JobId{}) break;
  }
  store::write_setting(store_.transaction.begin(), "recovered_us",
                       std::to_string(now_.wall.time_since_epoch().count()));
  store_.transaction.commit();
  health_.recover(now_.steady);
  must_restart_ = true;
}

Time Service::next_timer() const {
  if (!health_.failure().empty()) return health_.next_timer();
  if (must_restart_) return {};
  if (!configuration_.is_installed()) return Time::max();
  if (store_.maintenance.has_work() || store_.arrivals.may_have_more()) return {};
  if (!feeder_) return Time::max();
  Time next = std::min(feeder_->next_timer(), health_.next_timer());
  if (!options_.run) next = std::min(next, next_deletion_);
  if (rules().spec().has_budgets()) next = std::min(next, next_saving_of_spending_);
  if (is_active()) next = std::min(next, meter_.next_sample());
  // Sleep for at most 10 seconds, since the wall clock may be changed meanwhile.
  if (const std::optional<WallTime> release = store_.lifecycle.next_release())
    next = std::min(next, now_.steady + std::min<Duration>(*release - now_.wall, 10s));
  if (!options_.run && recurring_.next_time() != WallTime::max())
    next = std::min(next, now_.steady + std::clamp<Duration>(recurring_.next_time() - now_.wall, {}, 10s));
  return next;
}

os::Clock::time_point Service::before_sleep(std::vector<pollfd>& events) {
  const os::Clock::time_point wanted = dispatcher_.before_sleep(events);
  return feeder_ ? wanted : os::Clock::time_point::max();
}

void Service::checkpoint() {
  if (!feeder_) return;
  store_.lifecycle.fold();
  save_spending();
  if (!options_.run) save_watch();
  feeder_->checkpoint();
  store_.transaction.finish_commit();
}

void Service::sample_if_due() {
  if (!feeder_ || now_.steady < meter_.next_sample()) return;
  store_.lifecycle.fold();  // or the last batch would stay in its journal for as long as the queue is idle
  meter_.sample(inputs());
  writes_sampled_ = store_.transaction.writes();
}

bool Service::is_active() const {
  return feeder_ && (feeder_->out() > 0 || store_.transaction.writes() != writes_sampled_);
}

bool Service::is_finished() const {
  return feeder_ && feeder_->drained() && !store_.streams.has_news() && !store_.maintenance.has_work() &&
         !store_.lifecycle.next_release();
}

void Service::restart() {
  checkpoint();
  stop_feeding();
  configuration_.read();
  configuration_.install();
  if (options_.serving) start_feeding();
  must_restart_ = false;
}

void Service::start_feeding() {
  store_.maintenance.begin_regrouping();
  for (int slice = 0; slice < slices_at_a_start && store_.maintenance.regroup(); ++slice) continue;
  store_.transaction.commit();
  options_.run ? store_.lifecycle.defer_writes() : store_.tallies.read_all();

  const std::vector<store::Claim> claims = store_.claims.all();
  dispatcher_.set_marks(configuration_.marks());
  dispatcher_.set_knows_lengths(rules().is_by_length());
  dispatcher_.reconcile(claims, store_.lookup, store::read_watch(store_.transaction.database()));
  for (const auto& [alias, mark] : configuration_.marks()) {
    if (mark == Mark::dead) dispatcher_.revoke_leases_of(alias, "its worker was declared dead");
  }
  if (!std::exchange(has_read_leases_, true) && !claims.empty()) {
    const WallTime oldest = std::ranges::min(claims, {}, &store::Claim::since).since.value_or(WallTime{});
    dispatcher_.recall(store::read_machines(store_.transaction.database(), oldest));
  }
  const std::vector<store::JobRecord> running = store_.lookup.jobs(jobs_in(claims));
  std::deque<store::Placement> placements;  // the adopted jobs point into these
  std::vector<feeder::RunningJob> adopted;
  for (const store::Claim& claim : claims) {
    const store::JobRecord& job = running.at(adopted.size());
    std::optional<store::Placement> placement = rules().try_to_place(job);
    adopted.push_back(
        running_job_of(claim, job, placement ? &placements.emplace_back(std::move(*placement)) : nullptr));
  }

  source_ = std::make_unique<store::Source>(
      store_, store::Source::Options{
                  rules().spec().basis(), options_.backoff,
                  [this](const std::string& user, const Resources& need) {
                    return configuration_.is_paused(user, need);
                  },
                  [this](const feeder::News& news) { member_controls_.value().hear_of(news.keys); },
                  [this](const std::vector<std::string>& keys) { return rules().may_borrow(keys); },
                  options_.overlaps_commits});
  // This process is the only writer, so the feeder's periodic survey of the tables would find nothing new.
  feeder::Options feeding{.survey_every = limits::max_timeout,
                          .checkpoint_every = options_.checkpoint_every,
                          .by_need = !options_.run || !options_.run->has.empty(),
                          .backfill = rules().spec().backfill(),
                          .preemption = rules().spec().preemption,
                          .wall_clock_ahead = now_.wall.time_since_epoch() - now_.steady.time_since_epoch()};
  wall_clock_ahead_ = feeding.wall_clock_ahead;
  for (core::Spent& spent : store::read_spending(store_.transaction, wall_clock_ahead_)) {
    if (const core::Budget* budget = rules().spec().budget_at(spent.path, spent.resource))
      feeding.spending.emplace_back(std::move(spent), *budget);
  }
  if (!options_.run) feeding.on_result = [this](const feeder::Result& result) { count(result); };
  feeder_ = std::make_unique<feeder::Feeder>(policy::build(rules().with_shares(configuration_.members())),
                                             *source_, dispatcher_, now_.steady, std::move(feeding), adopted);
  member_controls_.emplace(configuration_, *feeder_);
  feeder_->set_paused({}, configuration_.is_paused());
  if (!options_.run) meter_.start(rules().spec(), inputs());
}

// A worker stops a job whose lease is called stale, so no lease is judged before the stored ones are read.
Dispatcher& Service::known_leases() {
  if (lacks_leases()) throw Refusal(Fault::unavailable, "the server cannot read the leases yet; try again");
  return dispatcher_;
}

void Service::stop_feeding() {
  if (feeder_) last_checkpoint_ = feeder_->last_checkpoint().value_or(last_checkpoint_);
  member_controls_.reset();
  feeder_.reset();
}

// Describes a running job for a new feeder. The saved usage includes none of the time of a job with a
// holder, and any other's only up to the last checkpoint. A job that died with an earlier server is charged
// no more.
feeder::RunningJob Service::running_job_of(const store::Claim& claim, const store::JobRecord& job,
                                           const store::Placement* placement) const {
  const Lease& lease = dispatcher_.leases().at(job.id);
  feeder::RunningJob running_job{.row = {.place = {job.priority, job.id}, .tries = claim.tries},
                                 .user = job.user,
                                 .retries = job.retries,
                                 .has_holder = !claim.holder.empty()};
  if (placement == nullptr || lease.has_died_with_its_server) return running_job;
  running_job.row.cost = placement->cost;
  running_job.row.estimate = placement->outlook.estimate;
  running_job.row.likeness = {
      placement->outlook.kind, placement->outlook.timeout, {}, placement->outlook.may_borrow};
  if (lease.worker != nullptr) running_job.machine = lease.worker->machine;
  if (lease.worker != nullptr && job.preemptible)
    running_job.stoppable = {job.stops, job.grace, lease.worker->machine};
  running_job.subject = core::Subject{placement->keys, placement->sort, &placement->need};
  core::Past& past = running_job.past;
  past.age = now_.steady - lease.since - lease.outage;
  if (!running_job.has_holder) past.paid = std::clamp(last_checkpoint_ - lease.since, {}, past.age);
  if (lease.outage > Duration::zero()) past.spent = past.age;  // the saved spending includes it
  return running_job;
}

// A running job counts against the limits of the nodes that its new labels lead to.
void Service::relabel_running_jobs_of(const std::set<std::string>& users) {
  std::vector<store::JobRecord> running = store_.lookup.jobs(jobs_in(store_.claims.all()));
  std::erase_if(running, [&](const store::JobRecord& job) { return !users.contains(job.user); });
  store_.lifecycle.relabel(running);
  for (const store::JobRecord& job : running) {
    if (feeder_ && dispatcher_.held_lease(job.id) != nullptr) place_again(job);
  }
}

// A job whose worker has been heard from is charged for the outage after all.
void Service::charge_survivors() {
  std::vector<JobId> survivors = dispatcher_.take_survivors();
  std::erase_if(survivors, [&](JobId job) { return !dispatcher_.leases().contains(job); });
  if (survivors.empty()) return;
  for (const store::JobRecord& job : store_.lookup.jobs(survivors)) place_again(job);
}

void Service::place_again(const store::JobRecord& job) {
  if (const std::optional<store::Placement> placement = rules().try_to_place(job))
    feeder_->move(running_job_of(*store_.claims.find(job.id), job, &*placement), now_.steady);
}

void Service::count(const feeder::Result& result) {
  const Lease& lease = dispatcher_.leases().at(result.outcome.job);
  const bool was_silent = result.outcome.ending == job::Ending::lost || lease.known_runtime;
  meter_.count(result, was_silent ? now_.steady - lease.since : result.outcome.runtime);
  if (lease.need) handler_figures_.count(core::handler_in(*lease.need), result);
}

}  // namespace fairfeed::queue

// How the dispatcher renews leases, ends them, and restores them after a restart of the server.
#include <cassert>
#include <charconv>

#include <nlohmann/json.hpp>

#include "job/codec.h"
#include "job/handler.h"
#include "queue/dispatcher.h"

namespace fairfeed::queue {

using job::Ending;
using namespace std::chrono_literals;

namespace {

constexpr std::size_t most_waiting = 64;  // lines for a terminal, or signals, until the next heartbeat

// Jobs are taken to have run through a gap as short as this. The policy refunds it if they have not.
constexpr Duration longest_restart = 2min;

// The outcome of a lease that its worker never reported, if its user is charged until that time. A job
// that has not been heard of since a restart may have died with the last server, or belong to another copy of
// the queue.
job::Outcome unreported(const Lease& lease, Ending ending, Time until) {
  return {.ending = ending,
          .started = lease.started,
          .runtime = lease.known_runtime.value_or(until - lease.since)};
}

// Its user is not charged for the time for which its worker was silent.
job::Outcome lost_at_its_last_renewal(const Lease& lease) {
  return unreported(lease, Ending::lost, lease.renewed);
}

}  // namespace

JobId job_of(std::string_view token) {
  std::int64_t id = 0;
  std::from_chars(token.data(), token.data() + token.size(), id);
  return JobId{id};
}

const Lease* Dispatcher::find(const std::string& caller, const std::string& token) const {
  const auto found = leases_.find(job_of(token));
  return found != leases_.end() && found->second.token == token && found->second.caller == caller
             ? &found->second
             : nullptr;
}

// Calls `act` on each lease that the caller still holds. A token is reported as stale if it names no such
// lease, or if `act` returns false.
template <class Act>
LeaseNews Dispatcher::for_each_lease(const std::string& caller, Tokens tokens, Act act) {
  LeaseNews news;
  for (const std::string& token : tokens) {
    const JobId job = job_of(token);
    Lease* lease = find(caller, token) != nullptr ? &leases_.at(job) : nullptr;
    const auto index = static_cast<std::size_t>(&token - tokens.data());
    if (lease == nullptr || lease->outcome || !act(job, *lease, index)) {
      news.stale.push_back(token);
    } else if (lease->stop || lease->was_told_of_timeout) {
      news.to_stop.push_back(token);
    }
  }
  return news;
}

LeaseNews Dispatcher::renew(const std::string& caller, Tokens tokens,
                            std::span<const std::optional<job::Progress>> progress) {
  LeaseNews passed_on;
  LeaseNews news = for_each_lease(caller, tokens, [&](JobId job, Lease& lease, std::size_t index) {
    if (lease.is_revoked) return false;
    if (!progress.empty() && progress[index]) lease.progress = progress[index];
    extend(lease);
    hear_of(job, lease);
    lease.worker->heard = now_.steady;
    lease.was_told_of_timeout = now_.steady >= lease.deadline;
    if (!lease.typed.empty()) passed_on.typed[lease.token] = std::exchange(lease.typed, {});
    if (!lease.signals.empty()) passed_on.signals[lease.token] = std::exchange(lease.signals, {});
    return true;
  });
  news.typed = std::move(passed_on.typed);
  news.signals = std::move(passed_on.signals);
  return news;
}

void Dispatcher::hear_of(JobId job, Lease& lease) {
  lease.known_runtime.reset();
  if (std::exchange(lease.outage, {}) > Duration::zero()) survivors_.push_back(job);
}

void Dispatcher::extend(Lease& lease) const {
  lease.renewed = now_.steady;
  lease.expires = std::min(now_.steady + lease.terms.length_at(now_.steady - lease.since), lease.overdue);
}

LeaseNews Dispatcher::complete(const std::string& caller, Tokens tokens, bool in_time, Reports reports) {
  return for_each_lease(caller, tokens, [&](JobId job, const Lease& lease, std::size_t index) {
    const bool counts = in_time || !(lease.was_told_of_timeout || lease.is_late(now_.steady));
    end_as_reported(job, {.ending = counts ? Ending::exited : Ending::timed_out},
                    reports.empty() ? Report{} : reports[index]);
    return counts;
  });
}

LeaseNews Dispatcher::fail(const std::string& caller, Tokens tokens, const job::Outcome& outcome,
                           Reports reports) {
  return for_each_lease(caller, tokens, [&](JobId job, const Lease& lease, std::size_t index) {
    const bool was_stopped_for_time = lease.was_told_of_timeout && outcome.ending == Ending::interrupted;
    end_as_reported(job, was_stopped_for_time ? job::Outcome{.ending = Ending::timed_out} : outcome,
                    reports.empty() ? Report{} : reports[index]);
    return true;
  });
}

// No attempt ran for longer than its lease has been held.
void Dispatcher::end_as_reported(JobId job, job::Outcome outcome, const Report& report) {
  Lease& lease = leases_.at(job);
  hear_of(job, lease);
  outcome.result = report.result;
  if (report.runtime && outcome.ending != Ending::withdrawn) {
    outcome.started = lease.started;
    outcome.runtime = std::min(*report.runtime, now_.steady - lease.since);
    outcome.used = report.used;
  }
  end(job, std::move(outcome));
}

void Dispatcher::end(JobId job, job::Outcome outcome) {
  Lease& lease = leases_.at(job);
  outcome.job = job;
  outcome.attempt = lease.attempt;
  if (outcome.ending != Ending::withdrawn && !outcome.started) {
    outcome.started = lease.started;
    outcome.runtime = now_.steady - lease.since;
  }
  keep_outcome(lease, std::move(outcome));
}

void Dispatcher::stop(JobId job) {
  const auto found = leases_.find(job);
  if (found == leases_.end() || found->second.worker == nullptr) return;
  found->second.stop = true;
  found->second.put_back.reset();
  if (found->second.is_adopted)
    return spool_.value().ask_to_stop({job, found->second.attempt}, job::Stop::with_its_grace);
  if (slots::SlotOutlet* outlet = found->second.worker->outlet.get())
    outlet->interrupt(job, job::Stop::with_its_grace);
}

void Dispatcher::stop_adopted() {
  for (const auto& [job, lease] : leases_) {
    if (lease.is_adopted && lease.worker != nullptr && lease.worker->own_folder.empty() &&
        lease.worker->outlet)
      spool_.value().ask_to_stop({job, lease.attempt}, job::Stop::soon);
  }
}

bool Dispatcher::type(JobId job, std::string line) {
  const auto found = leases_.find(job);
  if (found == leases_.end() || found->second.outcome) return false;
  Lease& lease = found->second;
  if (lease.token.empty()) return spool_ && spool_->type({job, lease.attempt}, line);
  if (lease.typed.size() >= most_waiting) return false;
  lease.typed.push_back(std::move(line));
  return true;
}

bool Dispatcher::signal(JobId job, job::Signal signal) {
  if (held_lease(job) == nullptr) return false;
  Lease& lease = leases_.at(job);
  if (lease.token.empty() ? !spool_ : lease.signals.size() >= most_waiting) return false;
  lease.token.empty() ? spool_.value().signal({job, lease.attempt}, signal) : lease.signals.push_back(signal);
  return true;
}

// A worker that is alive after all hears at its next heartbeat, a second later, and kills the job in two
// more.
void Dispatcher::revoke_leases_of(const std::string& alias, const std::string& reason) {
  for (auto& [job, lease] : leases_) {
    if (lease.worker == nullptr || lease.worker->alias != alias) continue;
    put_back(job, Ending::lost, reason);
    if (lease.token.empty()) continue;
    lease.is_revoked = true;
    lease.expires = std::min(lease.expires, lease.renewed + 5s);
    next_expiry_ = std::min(next_expiry_, lease.expires);
  }
}

// The polls of the worker's last process may seem to be waiting still.
void Dispatcher::give_up_all_but(const WorkerState& worker, const std::vector<std::string>& held) {
  for (Poll& poll : polls_) {
    if (poll.worker == &worker) poll.is_there = [] { return false; };
  }
  const std::set<std::string_view> tokens{held.begin(), held.end()};
  for (const auto& [job, lease] : leases_) {
    if (lease.worker == &worker && !tokens.contains(lease.token)) end(job, lost_at_its_last_renewal(lease));
  }
}

void Dispatcher::look_at_adopted() {
  next_look_ = Time::max();
  for (auto& [job, lease] : leases_) {
    if (!lease.is_adopted || lease.outcome) continue;
    if (std::optional<job::Outcome> outcome = spool_.value().outcome_of({job, lease.attempt})) {
      keep_outcome(lease, std::move(*outcome));
    } else {
      next_look_ = now_.steady + 100ms;
    }
  }
}

bool Dispatcher::put_back(JobId job, Ending ending, std::string reason) {
  const auto found = leases_.find(job);
  if (found == leases_.end() || found->second.worker == nullptr || found->second.stop) return false;
  stop(job);
  found->second.put_back.emplace(ending, std::move(reason));
  return true;
}

void Dispatcher::reconcile(const std::vector<store::Claim>& claims, const store::Lookup& lookup,
                           const store::Watch& watch) {
  std::unordered_map<JobId, const store::Claim*> by_job;
  for (const store::Claim& claim : claims) by_job[claim.job] = &claim;
  const auto is_stored = [&](JobId job, const Lease& lease) {
    const auto claim = by_job.find(job);
    return claim != by_job.end() && claim->second->tries.attempts == lease.attempt;
  };
  for (auto lease = leases_.begin(); lease != leases_.end();) {
    const bool stays = is_stored(lease->first, lease->second);
    if (!stays) release(lease->second);
    lease = stays ? std::next(lease) : leases_.erase(lease);
  }
  std::erase_if(ended_, [&](JobId job) { return !leases_.contains(job); });
  for (auto& lease : std::exchange(last_ended_, {})) {
    if (!is_stored(lease.key(), lease.mapped())) continue;
    assert(!leases_.contains(lease.key()));
    ended_.push_back(lease.key());
    leases_.insert(std::move(lease));
  }
  collected_ = 0;
  has_a_new_feeder_ = true;
  for (Poll& poll : polls_) poll.picked.clear();

  std::vector<JobId> unknown;
  for (const store::Claim& claim : claims) {
    if (!leases_.contains(claim.job)) unknown.push_back(claim.job);
  }
  for (const store::JobRecord& job : lookup.jobs(unknown)) restore(*by_job.at(job.id), job, watch);
  for (const store::Claim& claim : claims) {
    if (claim.cancelled) stop(claim.job);
  }
  if (!spool_ || std::exchange(has_swept_spool_, true)) return;
  for (const job::Spool::Entry& entry : spool_->entries()) {
    const auto lease = leases_.find(entry.id.job);
    if (lease == leases_.end() || lease->second.attempt != entry.id.attempt) spool_->remove(entry.id);
  }
}

store::Watch Dispatcher::watch() const {
  store::Watch watch{.until = now_.wall};
  for (const auto& [job, lease] : leases_) {
    if (lease.known_runtime) watch.unheard[{job, lease.attempt}] = *lease.known_runtime;
  }
  return watch;
}

void Dispatcher::recall(const std::vector<store::MachineRecord>& records) {
  std::unordered_map<std::int64_t, const store::MachineRecord*> latest;
  for (const store::MachineRecord& record : records) latest[record.worker] = &record;
  for (auto& [key, worker] : workers_) {
    const auto known = latest.find(worker.stored_id());
    if (worker.outlet || worker.said_slots > 0 || known == latest.end()) continue;
    worker.capacity.set(known->second->has, {});
    worker.said_slots = std::min(known->second->slots, worker.leases);
  }
}

Lease& Dispatcher::add_lease(JobId job, WorkerState& worker, Lease&& lease) {
  worker.capacity.take(*lease.need, lease.devices);
  ++worker.leases;
  if (lease.is_adopted) ++worker.adopted;
  lease.worker = &worker;
  const auto [added, is_new] = leases_.emplace(job, std::move(lease));
  assert(is_new);
  return added->second;
}

void Dispatcher::release(Lease& lease) {
  WorkerState* worker = std::exchange(lease.worker, nullptr);
  if (worker == nullptr) return;
  assert(worker->leases > 0);
  worker->capacity.give_back(*lease.need, lease.devices);
  --worker->leases;
  if (lease.is_adopted) --worker->adopted;
}

// Returns the JSON that is stored with the job's claim, from which `restore` rebuilds the lease. The members
// that vary most come last, because the store omits the prefix shared with the previous claim's.
std::string Dispatcher::holder_of(const Lease& lease) {
  text::JsonWriter json;
  json.begin_object().member("caller", lease.caller).member("name", lease.worker->name);
  if (lease.worker->alias != lease.worker->name) json.member("alias", lease.worker->alias);
  if (lease.terms.grows) json.member("grows", true);
  json.member("length_us", lease.terms.length.count())
      .member("poll", lease.poll)
      .member("token", lease.token);
  if (lease.timeout > Duration::zero()) json.member("timeout_us", lease.timeout.count());
  job::write_devices(json.key("devices"), lease.devices);
  return json.end_object().take();
}

// Rebuilds the lease for a stored claim. A job that was in the slots is looked for in the spool. If there is
// none, it died with its server, and counts as interrupted. A remote worker's lease is renewed.
void Dispatcher::restore(const store::Claim& claim, const store::JobRecord& job, const store::Watch& watch) {
  const job::Json holder = claim.holder.empty() ? job::Json::object() : job::Json::parse(claim.holder);
  const bool is_local = holder.value("token", "").empty();
  if (claim.holder.empty() || (is_local && !spool_)) {
    return keep_outcome(
        leases_[claim.job] = {.attempt = claim.tries.attempts, .has_died_with_its_server = true},
        {.job = claim.job, .attempt = claim.tries.attempts, .ending = Ending::interrupted});
  }
  WorkerState& worker = worker_for(holder.at("caller"), holder.at("name"));
  if (!worker.outlet) set_alias(worker, holder.value("alias", ""));
  worker.heard = now_.steady;
  if (is_local) next_look_ = {};
  Resources need = job.need;
  if (job.is_payload) need.set(takes_payloads, 1);
  core::set_handler(need, job::handler_of(job));
  Lease& lease = add_lease(
      claim.job, worker,
      {.caller = holder.at("caller"),
       .token = holder.at("token"),
       .attempt = claim.tries.attempts,
       .need = std::make_shared<const Resources>(std::move(need)),
       .devices = holder.at("devices"),
       .terms = {Duration{holder.at("length_us").get<std::int64_t>()}, holder.value("grows", false)},
       .poll = holder.value("poll", std::int64_t{}),
       .timeout = Duration{holder.value("timeout_us", std::int64_t{})},
       .is_adopted = is_local});
  const Duration age =
      std::clamp<Duration>(now_.wall - claim.since.value_or(now_.wall), {}, limits::max_timeout);
  start_clock(lease, job, age);
  if (is_local) return;
  const Duration known = std::min(watch.known_runtime(claim), age);
  lease.known_runtime = known;
  if (age - known > longest_restart) lease.outage = age - known;
}

void Dispatcher::start_clock(Lease& lease, const job::Work& work, Duration age) {
  lease.grace = work.grace;
  lease.requeue_on = work.requeue_on;
  lease.since = now_.steady - age;
  lease.started = now_.wall - age;
  if (lease.token.empty()) return;
  if (const Duration timeout = lease.timeout > Duration::zero() ? lease.timeout : work.timeout;
      timeout > Duration::zero()) {
    lease.deadline = lease.since + timeout;
    // The supervisor of such a job keeps its time, and may have a success to report once its worker is back.
    if (!lease.terms.grows)
      lease.overdue = std::max(lease.deadline, now_.steady) + lease.grace + limits::report_patience;
  }
  extend(lease);
  next_expiry_ = std::min(next_expiry_, lease.expires);
}

void Dispatcher::keep_outcome(Lease& lease, job::Outcome outcome) {
  if (lease.outcome) return;
  if (outcome.ending == Ending::interrupted && lease.worker != nullptr &&
      lease.worker->leaves.value_or(Time::max()) - 1s <= now_.steady) {
    outcome.has_outlasted_its_worker = true;
    outcome.reason = "its worker's time ran out";
  } else if (job::asks_to_run_again(lease.requeue_on, outcome.ending, outcome.code)) {
    outcome.ending = Ending::interrupted;
    outcome.code = 0;
    outcome.reason = "it asked to be queued again";
  }
  // A worker's own program may report a job that it was told to stop as having failed.
  const bool was_stopped = outcome.ending == Ending::interrupted ||
                           (outcome.ending < Ending::timed_out && !outcome.is_success()) ||
                           (lease.is_revoked && outcome.ending == Ending::lost);
  if (lease.put_back && was_stopped)
    outcome = {outcome.job,     outcome.attempt, lease.put_back->first,  0,           outcome.started,
               outcome.runtime, false,           lease.put_back->second, outcome.used};
  if (lease.worker != nullptr && outcome.ending != Ending::lost) lease.worker->last_active = now_.steady;
  if (is_patient_ && lease.worker != nullptr && outcome.runtime >= 1s &&
      lease.worker->rests_until <= now_.steady)
    lease.worker->rests_until = now_.steady + 20ms;
  release(lease);
  ended_.push_back(outcome.job);
  lease.outcome = std::move(outcome);
}

void Dispatcher::expire() {
  next_expiry_ = Time::max();
  std::vector<JobId> expired;
  for (const auto& [job, lease] : leases_) {
    if (lease.outcome) continue;
    if (lease.expires <= now_.steady) {
      expired.push_back(job);
    } else {
      next_expiry_ = std::min(next_expiry_, lease.expires);
    }
  }
  std::ranges::sort(expired);
  for (const JobId job : expired) {
    const Lease& lease = leases_.at(job);
    const Ending ending = lease.overdue <= now_.steady ? Ending::timed_out : Ending::lost;
    end(job, lease.terms.grows ? lost_at_its_last_renewal(lease) : unreported(lease, ending, now_.steady));
  }
}

}  // namespace fairfeed::queue

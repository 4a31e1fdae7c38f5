#include "client/agent.h"

#include "core/limits.h"
#include "job/codec.h"
#include "job/refusal.h"

namespace fairfeed::client {
namespace {

using namespace std::chrono_literals;
using os::Clock;

constexpr std::size_t log_part = 256'000;

// The server's own clock would count the time for which it was out of reach.
Json measurement_of(const job::Outcome& outcome) {
  Json measured{{"runtime", job::seconds(outcome.runtime)}};
  if (outcome.used)
    measured.update(
        {{"cpu_time", job::seconds(outcome.used->cpu_time)}, {"peak_memory", outcome.used->peak_memory}});
  return measured;
}

Json failure_of(const std::string& lease, const job::Outcome& outcome) {
  const bool withdrawn = outcome.ending == job::Ending::withdrawn;
  return {{"leases", {lease}},
          {"ending", job::name_of(withdrawn ? job::Ending::interrupted : outcome.ending)},
          {"code", std::max(outcome.code, 1)},
          {"reason", outcome.reason}};
}

}  // namespace

std::vector<job::Launch> launches_in(std::string reply) {
  if (auto launches = job::launches_in(std::move(reply))) return std::move(*launches);
  throw QueueError(0, "the server's answer is not a list of jobs");
}

Agent::Agent(Link link, Options options, job::Executor& executor)
    : link_(std::move(link)), options_(std::move(options)), executor_(executor), polling_(link_.twin()) {
  using std::chrono::milliseconds;
  options_.offer.update(
      {{"wait", job::seconds(options_.wait)}, {"duration", job::seconds(options_.lease.length)}});
  if (options_.lease.grows) options_.offer["grows"] = true;
  link_.patience = std::chrono::ceil<milliseconds>(std::min<core::Duration>(options_.lease.length / 4, 5s));
  polling_.patience = std::chrono::ceil<milliseconds>(options_.wait + 20s);
  if (!options_.spool.empty()) adopt();
}

// The first request for jobs lists the leases that this worker holds, so that the server gives up the others.
void Agent::adopt() {
  const job::Spool& spool = spool_.emplace(options_.spool);
  for (const job::Spool::Entry& entry : spool.entries()) {
    jobs_[entry.id.job] = {entry.lease, entry.id.attempt, entry.has_terminal, true};
    started_ = std::max(started_, static_cast<std::int64_t>(entry.id.job));
    if (entry.lease.empty()) forget(entry.id.job);
  }
  options_.offer["holding"] = Json::array();
  next_look_ = {};
}

void Agent::look_at_adopted() {
  next_look_ = Clock::time_point::max();
  for (auto& [number, job] : jobs_) {
    if (!job.is_adopted || job.outcome) continue;
    job.outcome = spool_.value().outcome_of({number, job.attempt});
    if (!job.outcome) next_look_ = Clock::now() + 100ms;
  }
}

void Agent::interrupt(job::JobId number, job::Stop how) {
  const Job& job = jobs_.at(number);
  job.is_adopted ? spool_.value().ask_to_stop({number, job.attempt}, how) : executor_.interrupt(number, how);
}

void Agent::stop_adopted() {
  is_stopping_ = true;
  for (const auto& [number, job] : jobs_) {
    if (job.is_adopted) interrupt(number, job::Stop::soon);
  }
}

// A request that is waiting for jobs has the old list, so it is given up.
void Agent::pass_over(const job::Devices& in_use) {
  if (std::exchange(options_.offer["in_use"], in_use) != Json(in_use)) poller_.request_stop();
}

// The replies to heartbeats also bring what is typed to a terminal.
core::Duration Agent::heartbeat_interval() const {
  const bool has_terminal =
      std::ranges::any_of(jobs_, [](const auto& entry) { return entry.second.has_terminal; });
  return std::min<core::Duration>(options_.lease.length / 4, has_terminal ? 25ms : 1s);
}

os::LogFile Agent::log_of(job::JobId number) const {
  return os::LogFile{options_.spool / ("log-" + std::to_string(static_cast<std::int64_t>(number)))};
}

Clock::time_point Agent::before_sleep(std::vector<pollfd>& events) {
  ask_for_more();
  events.push_back({answered_.fd(), POLLIN, 0});
  Clock::time_point until = std::min(executor_.before_sleep(events), next_look_);
  if (!jobs_.empty())
    until = std::min(until, std::max(has_more_to_send_ ? Clock::time_point{} : next_heartbeat_, next_try_));
  for (const auto& [number, job] : jobs_) until = std::min(until, job.held_until.value_or(until));
  return is_waiting_to_try_ ? std::min(until, next_try_) : until;
}

void Agent::after_sleep(std::span<const pollfd> events) {
  is_answered_ = events[0].revents != 0;
  executor_.after_sleep(events.subspan(1));
}

void Agent::collect() {
  for (job::Outcome& outcome : executor_.collect()) {
    Job& job = jobs_.at(outcome.job);
    const bool may_be_evicted =
        outcome.ending < job::Ending::timed_out || outcome.ending == job::Ending::lost;
    if (options_.hold_of_a_failure > 0s && may_be_evicted && !outcome.is_success())
      job.held_until = Clock::now() + options_.hold_of_a_failure;
    job.outcome = std::move(outcome);
  }
  for (auto& [number, job] : jobs_) {
    if (!job.held_until || (!is_stopping_ && Clock::now() < *job.held_until)) continue;
    if (is_stopping_) job.outcome.value().ending = job::Ending::interrupted;
    job.held_until.reset();
  }
}

void Agent::turn() {
  collect();
  if (Clock::now() >= next_look_) look_at_adopted();
  try {
    if (std::exchange(is_answered_, false)) {
      answered_.clear();
      poller_.join();
      take_reply();
    }
    if (Clock::now() >= next_try_) tell_server();
  } catch (const QueueError& error) {
    note(error);
  }
  give_up_lapsed();
}

void Agent::ask_for_more() {
  is_waiting_to_try_ = Clock::now() < next_try_;
  if (is_draining_) poller_.request_stop();
  if (is_draining_ || reply_.valid() || is_waiting_to_try_ || executor_.workers() <= jobs_.size()) return;
  options_.offer["max"] = std::min(executor_.workers() - jobs_.size(), limits::max_leases_at_once);
  if (options_.leaves)
    options_.offer["time_left"] =
        std::max(std::chrono::duration<double>{*options_.leaves - Clock::now()}.count(), 0.0);
  if (options_.offer.contains("holding")) {
    Json& held = options_.offer["holding"] = Json::array();
    for (const auto& [number, job] : jobs_) held.push_back(job.lease);
  }
  std::packaged_task<std::string()> task{
      [this, request = options_.offer] { return polling_.lease(request); }};
  reply_ = task.get_future();
  poller_ = std::jthread{[this, task = std::move(task)](const std::stop_token& stop) mutable {
    polling_.stop = stop;
    task();
    answered_.ring();
  }};
}

void Agent::take_reply() {
  std::vector<job::Launch> launches;
  try {
    launches = launches_in(reply_.get());
  } catch (const QueueError& error) {
    if (polling_.stop.stop_requested() && !error.is_refusal()) return;
    throw;
  }
  failure_.clear();
  options_.offer.erase("holding");
  if (jobs_.empty()) next_heartbeat_ = Clock::time_point::max();
  for (job::Launch& launch : launches) {
    launch.job = job::JobId{++started_};
    launch.terms = options_.lease;
    if (spool_) launch.log = log_of(launch.job).path();
    jobs_[launch.job] = {launch.lease, launch.attempt, launch.work.has_terminal};
  }
  next_heartbeat_ = std::min(next_heartbeat_, Clock::now() + heartbeat_interval());
  executor_.start(launches);
}

// While a poll is being given up, a job that goes back to the queue could be leased to that very poll.
bool Agent::is_ready_to_report(const Job& job) const {
  return job.outcome && !job.held_until && (job.outcome->is_success() || !is_draining_ || !reply_.valid());
}

// Sends the heartbeat, logs and outcomes that are due. A job's outcome is sent only after all of its log.
void Agent::tell_server() {
  const bool is_heartbeat_due = Clock::now() >= next_heartbeat_;
  if (is_heartbeat_due) heartbeat();
  has_more_to_send_ = true;  // in case a call throws
  bool has_more = false;
  std::vector<job::JobId> over;
  Json completed;
  for (auto& [number, job] : jobs_) {
    if (!is_heartbeat_due && !job.outcome && !job.has_more_log) continue;
    const bool log_goes_on = job.has_more_log = !job.is_lost && send_log(number, job);
    has_more = has_more || log_goes_on;
    if (log_goes_on || !is_ready_to_report(job)) continue;
    if (!job.is_lost && !job.outcome->is_success()) {
      Json failure = failure_of(job.lease, *job.outcome);
      if (spool_) failure["measured"].push_back(measurement_of(*job.outcome));
      link_.post("/v1/fail", failure);
      job.is_lost = true;
    }
    if (!job.is_lost) completed["leases"].push_back(job.lease);
    if (!job.is_lost && spool_) completed["measured"].push_back(measurement_of(*job.outcome));
    over.push_back(number);
  }
  if (!completed.is_null()) link_.send("POST", "/v1/complete", {{"in_time", "true"}}, encoded(completed));
  for (const job::JobId number : over) forget(number);
  has_more_to_send_ = has_more;
}

void Agent::heartbeat() {
  const Clock::time_point asked = Clock::now();
  Json leases;
  for (const auto& [number, job] : jobs_) leases.push_back(job.lease);
  const Json reply = leases.is_null() ? Json{} : link_.post("/v1/heartbeat", {{"leases", leases}});
  next_heartbeat_ = asked + heartbeat_interval();
  for (auto& [number, job] : jobs_) {
    const auto lists = [&, &lease = job.lease](const char* key) {
      return std::ranges::count(reply.at(key), Json(lease)) > 0;
    };
    job.confirmed = asked;
    job.is_lost = job.is_lost || lists("stale");
    if (job.is_lost || lists("cancelled"))
      interrupt(number, job.is_lost ? job::Stop::soon : job::Stop::with_its_grace);
    if (spool_) pass_on(reply, number, job);
  }
  if (spool_) spool_->confirm_leases(std::chrono::ceil<core::Duration>(Clock::now() - asked));
}

// Gives a job's supervisor the signals and the typing that a heartbeat's reply has for it.
void Agent::pass_on(const Json& reply, job::JobId number, Job& job) {
  const auto its = [&](const char* key) {
    return reply.contains(key) ? reply.at(key).value(job.lease, Json::array()) : Json::array();
  };
  const job::Spool& spool = spool_.value();
  for (const Json& signal : its("signals"))
    spool.signal({number, job.attempt}, {signal.at("signal"), signal.at("all")});
  for (const Json& line : its("typed")) job.typed.push_back(line);
  while (!job.typed.empty() && spool.type({number, job.attempt}, job.typed.front())) job.typed.pop_front();
}

// Sends the next chunk of the job's log, and returns whether there may be more.
bool Agent::send_log(job::JobId number, Job& job) {
  if (!spool_) return false;
  const auto [offset, bytes] = log_of(number).read(job.log_sent, log_part);
  if (bytes.empty()) return false;
  Query query{{"offset", std::to_string(offset)}};
  if (offset > job.log_sent) query["skip"] = "true";
  std::int64_t stored = 0;  // an earlier agent may have sent more
  try {
    stored = Json::parse(link_.send("POST", "/v1/leases/" + job.lease + "/log", query, bytes)).at("size");
  } catch (const QueueError& error) {
    if (error.status() == 0 || error.status() >= 503) throw;  // any other error only loses this chunk
  }
  job.log_sent = std::max(offset + std::ssize(bytes), stored);
  return job.log_sent < log_of(number).extent().size;
}

// Stops the jobs whose leases could not be renewed, so that they end before the server reassigns them. The
// supervisor of an adopted job sees to that itself. A draining agent does not wait long to report an outcome,
// but leaves its record for the next one.
void Agent::give_up_lapsed() {
  const Clock::time_point now = Clock::now();
  for (const auto& [number, job] : jobs_) {
    const auto age = std::chrono::floor<core::Duration>(job.confirmed - job.started);
    if (!job.is_adopted && now - job.confirmed > options_.lease.longest_silence_at(age))
      interrupt(number, job::Stop::soon);
  }
  std::erase_if(jobs_, [&](const auto& entry) {
    return entry.second.outcome && is_draining_ &&
           now - entry.second.confirmed > std::min<core::Duration>(options_.lease.length, 30s);
  });
}

void Agent::forget(job::JobId number) {
  const int attempt = jobs_.extract(number).mapped().attempt;
  if (!spool_) return;
  log_of(number).remove();
  spool_->remove({number, attempt});
}

void Agent::note(const QueueError& error) {
  if (error.is_refusal() && error.status() != static_cast<int>(job::Fault::too_many)) throw error;
  next_try_ = Clock::now() + 250ms;
  if (!is_draining_ && std::exchange(failure_, error.what()).empty())
    options_.warn(error.what() + std::string{"; trying again"});
}

}  // namespace fairfeed::client

#include "client/agent.h"

#include "core/limits.h"
#include "job/codec.h"
#include "job/refusal.h"
#include "os/capped_file.h"

namespace fairfeed::client {
namespace {

using namespace std::chrono_literals;
using os::Clock;

constexpr std::size_t log_part = 256'000;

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
  options_.offer.update({{"wait", job::seconds(options_.wait)}, {"duration", job::seconds(options_.lease)}});
  link_.patience = std::chrono::ceil<milliseconds>(std::min<core::Duration>(options_.lease / 4, 5s));
  polling_.patience = std::chrono::ceil<milliseconds>(options_.wait + 20s);
}

Clock::time_point Agent::before_sleep(std::vector<pollfd>& events) {
  ask_for_more();
  events.push_back({answered_.fd(), POLLIN, 0});
  Clock::time_point until = executor_.before_sleep(events);
  if (!jobs_.empty())
    until = std::min(until, std::max(has_more_to_send_ ? Clock::time_point{} : next_heartbeat_, next_try_));
  return is_waiting_to_try_ ? std::min(until, next_try_) : until;
}

void Agent::after_sleep(std::span<const pollfd> events) {
  is_answered_ = events[0].revents != 0;
  executor_.after_sleep(events.subspan(1));
}

void Agent::turn() {
  for (job::Outcome& outcome : executor_.collect()) jobs_.at(outcome.job).outcome = std::move(outcome);
  try {
    if (std::exchange(is_answered_, false)) {
      answered_.clear();
      poller_.join();
      start(reply_.get());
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
  std::packaged_task<std::string()> task{
      [this, request = options_.offer] { return polling_.lease(request); }};
  reply_ = task.get_future();
  poller_ = std::jthread{[this, task = std::move(task)](const std::stop_token& stop) mutable {
    polling_.stop = stop;
    task();
    answered_.ring();
  }};
}

void Agent::start(std::string reply) {
  std::vector<job::Launch> launches = launches_in(std::move(reply));
  has_warned_ = false;
  if (jobs_.empty()) next_heartbeat_ = Clock::now() + std::min<core::Duration>(options_.lease / 4, 1s);
  for (job::Launch& launch : launches) {
    launch.job = job::JobId{++started_};
    if (!options_.logs.empty()) launch.log = options_.logs / (std::to_string(started_) + ".log");
    jobs_[launch.job] = {launch.lease, launch.log, Clock::now()};
  }
  executor_.start(launches);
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
    if (!is_heartbeat_due && !job.outcome) continue;
    const bool log_goes_on = !job.is_lost && send_log(job);
    has_more = has_more || log_goes_on;
    if (log_goes_on || !job.outcome) continue;
    if (!job.is_lost && !job.outcome->is_success()) {
      link_.post("/v1/fail", failure_of(job.lease, *job.outcome));
      job.is_lost = true;
    }
    if (!job.is_lost) completed.push_back(job.lease);
    over.push_back(number);
  }
  if (!completed.is_null())
    link_.send("POST", "/v1/complete", {{"in_time", "true"}}, encoded({{"leases", completed}}));
  for (const job::JobId number : over) forget(number);
  has_more_to_send_ = has_more;
}

void Agent::heartbeat() {
  const Clock::time_point asked = Clock::now();
  Json leases;
  for (const auto& [number, job] : jobs_) leases.push_back(job.lease);
  const Json reply = leases.is_null() ? Json{} : link_.post("/v1/heartbeat", {{"leases", leases}});
  next_heartbeat_ = asked + std::min<core::Duration>(options_.lease / 4, 1s);
  for (auto& [number, job] : jobs_) {
    const auto lists = [&, &lease = job.lease](const char* key) {
      return std::ranges::count(reply.at(key), Json(lease)) > 0;
    };
    job.confirmed = asked;
    job.is_lost = job.is_lost || lists("stale");
    if (job.is_lost || lists("cancelled"))
      executor_.interrupt(number, job.is_lost ? job::Stop::soon : job::Stop::with_its_grace);
  }
}

// Sends the next chunk of the job's log, and returns whether there may be more.
bool Agent::send_log(Job& job) {
  const std::string bytes = job.log.empty() ? "" : os::read_part(job.log, job.log_sent, log_part);
  try {
    if (!bytes.empty())
      link_.send("POST", "/v1/leases/" + job.lease + "/log", {{"offset", std::to_string(job.log_sent)}},
                 bytes);
  } catch (const QueueError& error) {
    if (error.status() == 0 || error.status() >= 503) throw;  // any other error only loses this chunk
  }
  job.log_sent += std::ssize(bytes);
  return bytes.size() == log_part;
}

// Stops the jobs whose leases could not be renewed, so that they end before the server reassigns them. That
// happens when half the lease is left, or eight seconds if that is less. The Python worker has the same rule.
void Agent::give_up_lapsed() {
  std::vector<job::JobId> hopeless;
  for (const auto& [number, job] : jobs_) {
    const auto silence = Clock::now() - job.confirmed;
    if (silence > options_.lease - std::min<core::Duration>(options_.lease / 2, 8s))
      executor_.interrupt(number, job::Stop::soon);
    if (job.outcome && is_draining_ && silence > options_.lease) hopeless.push_back(number);
  }
  for (const job::JobId number : hopeless) forget(number);
}

void Agent::forget(job::JobId number) {
  std::error_code absent;
  std::filesystem::remove(jobs_.extract(number).mapped().log, absent);
}

void Agent::note(const QueueError& error) {
  if (error.is_refusal() && error.status() != static_cast<int>(job::Fault::too_many)) throw error;
  next_try_ = Clock::now() + 250ms;
  if (!is_draining_ && !std::exchange(has_warned_, true))
    options_.warn(error.what() + std::string{"; trying again"});
}

}  // namespace fairfeed::client

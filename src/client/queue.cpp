#include "fairfeed/queue.h"

#include <condition_variable>
#include <mutex>
#include <thread>

#include "client/leases.h"
#include "client/upload.h"

namespace fairfeed {
namespace {

using namespace std::chrono_literals;
using client::Json;
using Moment = std::chrono::time_point<std::chrono::steady_clock, Queue::Seconds>;

Json amounts_json(const Resources& resources) {
  Json object = Json::object();
  for (const auto& [name, amount] : resources) object[name] = amount;
  return object;
}

Json job_to_json(const Queue::Job& job) {
  Json object;
  if (!job.args.empty()) object["args"] = job.args;
  if (!job.command.empty()) object["command"] = job.command;
  if (!job.payload.empty() || object.is_null()) object["payload"] = job.payload;
  for (const auto& [key, text] :
       {std::pair{"user", &job.user}, {"folder", &job.folder}, {"key", &job.key}, {"batch", &job.batch}}) {
    if (!text->empty()) object[key] = *text;
  }
  if (job.priority != 0) object["priority"] = job.priority;
  if (job.retries != 0) object["retries"] = job.retries;
  if (job.timeout != 0s) object["timeout"] = job.timeout.count();
  if (!job.labels.empty()) object["labels"] = job.labels;
  if (!job.need.empty()) object["need"] = amounts_json(job.need);
  if (job.at) object["at"] = Queue::Seconds{job.at->time_since_epoch()}.count();
  if (!job.after.empty()) object["after"] = job.after;
  return object;
}

std::vector<std::string> tell_of(client::Link& link, const char* path, std::span<const Queue::Lease> leases,
                                 Json body = {}, const client::Query& query = {}) {
  if (leases.empty()) return {};
  Json& tokens = body["leases"];
  for (const Queue::Lease& lease : leases) tokens.push_back(lease.token);
  const Json reply = Json::parse(link.send("POST", path, query, client::encoded(body)));
  std::vector<std::string> lost = reply.at("stale");
  if (std::string_view{path} == "/v1/heartbeat")
    lost.insert(lost.end(), reply.at("cancelled").begin(), reply.at("cancelled").end());
  return lost;
}

std::vector<Queue::Lease> lease_through(client::Link& link, const Queue::Offer& offer) {
  return client::leases_in(link.lease({{"takes", "payloads"},
                                       {"worker", offer.worker},
                                       {"has", amounts_json(offer.has)},
                                       {"max", offer.max},
                                       {"wait", offer.wait.count()},
                                       {"duration", offer.lease.count()}}));
}

// False if it was stopped.
bool pause_for(Queue::Seconds time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock{mutex};
  return !std::condition_variable_any{}.wait_for(lock, stop, time, [&] { return stop.stop_requested(); });
}

// It asks the job to stop at its deadline, or when its lease is or may be lost.
void keep_alive(client::Link& link, const Queue::Lease& lease, Queue::Seconds duration, Moment deadline,
                const std::stop_source& job, const std::stop_token& done) {
  Moment confirmed = std::chrono::steady_clock::now();
  link.patience = std::chrono::ceil<std::chrono::milliseconds>(duration / 4);
  const auto next_pause = [&] {
    const Queue::Seconds left = deadline - std::chrono::steady_clock::now();
    return std::min<Queue::Seconds>({duration / 4, 1s, job.stop_requested() ? 1s : left});
  };
  while (pause_for(next_pause(), done)) {
    const Moment asked = std::chrono::steady_clock::now();
    if (asked >= deadline) job.request_stop();
    try {
      if (!tell_of(link, "/v1/heartbeat", {&lease, 1}).empty()) job.request_stop();
      confirmed = asked;
    } catch (const QueueError&) {
      if (asked - confirmed > duration / 2) job.request_stop();
    }
  }
}

void report_on(Queue& queue, client::Link& link, std::span<const Queue::Lease> one, bool is_late,
               const std::optional<std::string>& failure) {
  if (is_late || one[0].stop.stop_requested()) {
    tell_of(link, "/v1/fail", one, {{"ending", is_late ? "timed_out" : "interrupted"}});
  } else if (failure) {
    queue.fail(one, *failure);
  } else {
    tell_of(link, "/v1/complete", one, {}, {{"in_time", "true"}});
  }
}

}  // namespace

struct Queue::State : client::Link {
  explicit State(Link link) : Link(std::move(link)) {}
};

Queue::Queue() : Queue(Address{}) {}
Queue::Queue(const Address& address)
    : state_(std::make_unique<State>(client::Link{client::resolved(address)})) {}
Queue::Queue(Queue&& other) noexcept = default;
Queue& Queue::operator=(Queue&& other) noexcept = default;
Queue::~Queue() = default;

Queue::Id Queue::submit(const Job& job) { return submit({&job, 1}).at(0); }

std::vector<Queue::Id> Queue::submit(std::span<const Job> jobs) {
  if (jobs.empty()) return {};
  client::Upload upload{*state_};
  for (const Job& job : jobs) upload.add(job_to_json(job));
  upload.finish();
  return upload.ids();
}

Queue::Status Queue::status(Id id) {
  const Json job = state_->get("/v1/jobs/" + std::to_string(id));
  return {id, job.at("state"), job.at("attempt"), job.at("reason").is_null() ? "" : job.at("reason")};
}

Queue::Status Queue::wait(Id id, std::optional<Seconds> timeout) {
  const auto start = std::chrono::steady_clock::now();
  for (Seconds left = timeout.value_or(30s); left > 0s;) {
    const Json request{{"ids", {id}}, {"wait", std::min<Seconds>(left, 30s).count()}};
    if (state_->post("/v1/wait", request).at("next").is_null()) break;
    if (timeout) left = *timeout - (std::chrono::steady_clock::now() - start);
  }
  return status(id);
}

std::string Queue::log(Id id) {
  std::string all;
  for (std::size_t before = 1; before != all.size();) {
    before = all.size();
    all += state_->send("GET", "/v1/jobs/" + std::to_string(id) + "/log",
                        {{"offset", std::to_string(before)}}, "");
  }
  return all;
}

bool Queue::cancel(Id id) { return state_->post("/v1/cancel", {{"ids", {id}}}).at("changed") > 0; }

std::vector<Queue::Lease> Queue::lease(const Offer& offer) { return lease_through(*state_, offer); }

std::vector<std::string> Queue::heartbeat(std::span<const Lease> leases) {
  return tell_of(*state_, "/v1/heartbeat", leases);
}
std::vector<std::string> Queue::complete(std::span<const Lease> leases) {
  return tell_of(*state_, "/v1/complete", leases);
}

std::vector<std::string> Queue::fail(std::span<const Lease> leases, const std::string& reason) {
  const std::string valid =
      Json(reason.substr(0, 1'000).c_str()).dump(-1, ' ', false, Json::error_handler_t::replace);
  return tell_of(*state_, "/v1/fail", leases, {{"reason", Json::parse(valid)}});
}

void Queue::work(const std::function<void(const Lease&)>& handle, const std::stop_token& stop) {
  work(handle, stop, {});
}

void Queue::work(const std::function<void(const Lease&)>& handle, const std::stop_token& stop, Offer offer) {
  const auto persist = [&](const auto& ask) {
    for (;;) {
      try {
        return ask();
      } catch (const QueueError& error) {
        if (error.is_refusal()) throw;
        if (!pause_for(250ms, stop)) return;
      }
    }
  };
  client::Link polling = state_->twin();
  polling.stop = stop;
  client::Link beating = state_->twin();
  offer.max = 1;
  while (!stop.stop_requested()) {
    std::vector<Lease> leases;
    persist([&] { leases = lease_through(polling, offer); });
    if (leases.empty()) continue;

    const std::stop_source job;
    leases[0].stop = job.get_token();
    const Moment start = std::chrono::steady_clock::now();
    const Moment deadline = leases[0].timeout > 0s ? start + leases[0].timeout : Moment::max();
    std::optional<std::string> failure;
    try {
      const std::jthread heart{[&](const std::stop_token& done) {
        keep_alive(beating, leases[0], offer.lease, deadline, job, done);
      }};
      handle(leases[0]);
    } catch (const std::exception& error) {
      failure = error.what();
    }
    const bool is_late = std::chrono::steady_clock::now() >= deadline;
    persist([&] { report_on(*this, *state_, leases, is_late, failure); });
  }
}

}  // namespace fairfeed

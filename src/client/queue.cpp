#include "fairfeed/queue.h"

#include <thread>

#include "client/agent.h"
#include "client/handler.h"
#include "client/upload.h"
#include "job/codec.h"
#include "job/environment.h"

namespace fairfeed {
namespace {

using namespace std::chrono_literals;
using client::Json;

Json job_to_json(const Queue::Job& given) {
  Json object;
  if (!given.args.empty()) object["args"] = given.args;
  if (!given.command.empty()) object["command"] = given.command;
  if (!given.payload.empty() || object.is_null()) object["payload"] = given.payload;
  for (const auto& [key, text] : {std::pair{"user", &given.user},
                                  {"folder", &given.folder},
                                  {"key", &given.key},
                                  {"batch", &given.batch},
                                  {"output", &given.output},
                                  {"on_end", &given.on_end},
                                  {"handler", &given.handler},
                                  {"unique_key", &given.unique_key},
                                  {"sequence", &given.sequence}}) {
    if (!text->empty()) object[key] = *text;
  }
  if (given.priority != 0) object["priority"] = given.priority;
  if (given.retries != 0) object["retries"] = given.retries;
  if (given.timeout != 0s) object["timeout"] = given.timeout.count();
  if (!given.labels.empty()) object["labels"] = given.labels;
  if (!given.need.empty()) object["need"] = job::json_of(given.need);
  if (given.at) object["at"] = Queue::Seconds{given.at->time_since_epoch()}.count();
  if (!given.after.empty()) object["after"] = given.after;
  if (!given.after_any.empty()) object["after_any"] = given.after_any;
  if (!given.after_batch.empty()) object["after_batch"] = given.after_batch;
  if (!given.after_any_batch.empty()) object["after_any_batch"] = given.after_any_batch;
  if (given.max_running != 0) object["max_running"] = given.max_running;
  if (!given.env.empty()) object["env"] = given.env;
  if (given.preemptible) object["preemptible"] = true;
  for (const auto& [key, time] :
       {std::pair{"grace", given.grace}, {"backoff", given.backoff}, {"max_backoff", given.max_backoff}}) {
    if (time) object[key] = time->count();
  }
  if (given.debounce != 0s) object["debounce"] = given.debounce.count();
  if (given.jitter) object["jitter"] = *given.jitter;
  return object;
}

std::vector<std::string> tell_of(client::Link& link, const char* path, std::span<const Queue::Lease> leases,
                                 Json body = {}) {
  if (leases.empty()) return {};
  Json& tokens = body["leases"];
  for (const Queue::Lease& lease : leases) tokens.push_back(lease.token);
  const Json reply = Json::parse(link.send("POST", path, {}, client::encoded(body)));
  std::vector<std::string> lost = reply.at("stale");
  if (std::string_view{path} == "/v1/heartbeat")
    lost.insert(lost.end(), reply.at("cancelled").begin(), reply.at("cancelled").end());
  return lost;
}

Json offer_json(const Queue::Offer& offer) {
  Json object{{"takes", "payloads"}, {"worker", offer.worker}, {"has", job::json_of(offer.has)}};
  if (!offer.handlers.empty()) object["handlers"] = offer.handlers;
  return object;
}

}  // namespace

struct Queue::State : client::Link {
  explicit State(Link link) : Link(std::move(link)) {}

  std::optional<job::Environment> environment;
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
  if (state_->environment) upload.set_environment(*state_->environment);
  for (const Job& job : jobs) upload.add(job_to_json(job));
  upload.finish();
  return upload.ids();
}

void Queue::carry_environment() {
  std::vector<std::string> unreadable;
  state_->environment = job::own_environment(unreadable);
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

std::string Queue::result(Id id) { return state_->send("GET", "/v1/jobs/" + std::to_string(id) + "/result"); }

bool Queue::cancel(Id id) { return state_->post("/v1/cancel", {{"ids", {id}}}).at("changed") > 0; }

std::vector<Queue::Lease> Queue::lease(const Offer& offer) {
  Json request = offer_json(offer);
  request.update({{"max", offer.max}, {"wait", offer.wait.count()}, {"duration", offer.lease.count()}});
  std::vector<job::Launch> launches = client::launches_in(state_->lease(std::move(request)));
  std::vector<Lease> leases;
  leases.reserve(launches.size());
  for (job::Launch& launch : launches) leases.push_back(client::lease_of(std::move(launch)));
  return leases;
}

std::vector<std::string> Queue::heartbeat(std::span<const Lease> leases) {
  return tell_of(*state_, "/v1/heartbeat", leases);
}
std::vector<std::string> Queue::complete(std::span<const Lease> leases) {
  return tell_of(*state_, "/v1/complete", leases);
}
std::vector<std::string> Queue::complete(std::span<const Lease> leases,
                                         std::span<const std::string> results) {
  return tell_of(*state_, "/v1/complete", leases,
                 {{"results", std::vector<std::string>{results.begin(), results.end()}}});
}

std::vector<std::string> Queue::fail(std::span<const Lease> leases, const std::string& reason) {
  return tell_of(*state_, "/v1/fail", leases, {{"reason", client::reason_from(reason)}});
}

void Queue::work(const std::function<void(const Lease&)>& handle, const std::stop_token& stop) {
  work(handle, stop, {});
}

void Queue::work(const std::function<void(const Lease&)>& handle, const std::stop_token& stop,
                 Offer offer) {  // NOLINT(performance-unnecessary-value-param): as released
  using std::chrono::round;
  client::HandlerExecutor executor;
  client::Agent agent{
      state_->twin(),
      {offer_json(offer), {round<core::Duration>(offer.lease)}, round<core::Duration>(offer.wait)},
      executor};
  std::exception_ptr refusal;
  // `abandon` is requested only if `handle` throws something that is not a std::exception.
  std::jthread loop{[&](const std::stop_token& abandon) {
    const std::stop_callback on_stop{stop, [&] { executor.wake(); }};
    const std::stop_callback on_abandon{abandon, [&] { executor.wake(); }};
    try {
      for (os::WaitGroup waits{&agent}; !abandon.stop_requested(); agent.turn()) {
        if (stop.stop_requested()) agent.drain();
        if (agent.is_drained()) break;
        waits.sleep();
      }
    } catch (...) {
      refusal = std::current_exception();
    }
    executor.close();
  }};
  executor.serve(handle);
  loop.join();
  if (refusal) std::rethrow_exception(refusal);
}

}  // namespace fairfeed

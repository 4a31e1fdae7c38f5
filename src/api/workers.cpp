// The routes that list the workers, and drain them, resume them or declare them dead.
#include <fmt/format.h>

#include "api/access.h"
#include "job/codec.h"
#include "text/display.h"
#include "text/spelling.h"

namespace fairfeed::api {
namespace {

using namespace std::chrono_literals;
using queue::Mark;
using queue::WorkerState;

bool is_listed(const WorkerState& worker, Time now) {
  return worker.is_present() || (!worker.outlet && now < worker.last_active + 1s);
}

std::string_view state_of(const WorkerState& worker, Time now) {
  if (worker.mark == Mark::dead) return "dead";
  if (worker.is_silent(now)) return "silent";
  if (worker.mark == Mark::drained || worker.retiring) return worker.leases > 0 ? "draining" : "drained";
  return worker.leases > 0 ? "busy" : "idle";
}

Json without_kinds(const Resources& resources) {
  Json object = Json::object();
  for (const auto& [name, amount] : resources) {
    if (!queue::is_kind(name)) object[name] = amount;
  }
  return object;
}

Json worker_json(const WorkerState& worker, Time now) {
  return {{"name", worker.alias},
          {"state", state_of(worker, now)},
          {"seats", std::max(worker.slots(), worker.said_slots)},
          {"running", worker.leases},
          {"has", without_kinds(worker.capacity.total())},
          {"free", without_kinds(worker.capacity.free())},
          {"handlers", worker.handlers ? Json(worker.handlers->size()) : Json{}},
          {"passed_over", worker.capacity.passed_over()},
          {"time_left", worker.leaves ? Json(std::max(seconds(*worker.leaves - now), 0.0)) : Json{}},
          {"silent_for", state_of(worker, now) == "silent" ? Json(seconds(now - worker.heard)) : Json{}}};
}

// A machine that has a mark, or that has lately gone, is listed even though it is not connected.
std::vector<Json> all_workers(const Service& service) {
  std::vector<Json> all;
  queue::Marks absent = service.configuration().marks();
  for (const auto& [name, since] : service.dispatcher().departed()) absent.emplace(name, Mark::none);
  for (const auto& [key, worker] : service.dispatcher().workers()) {
    if (worker.is_a_machine() && !worker.is_evictable) absent.emplace(worker.alias, Mark::none);
  }
  for (const auto& [key, worker] : service.dispatcher().workers()) {
    if (!is_listed(worker, service.now().steady)) continue;
    all.push_back(worker_json(worker, service.now().steady));
    absent.erase(worker.alias);
  }
  for (const auto& [name, mark] : absent) {
    all.push_back(worker_json({.name = name, .mark = mark}, {}));
    if (mark == Mark::none) all.back()["state"] = "gone";
  }
  std::ranges::stable_sort(all, {}, [](const Json& worker) { return worker.at("name").get<std::string>(); });
  return all;
}

Result set_mark(Call& call, Mark mark) {
  const std::string name = Fields{call.input, {"name"}}.required("name");
  if (mark != Mark::none) call.service.check_serving();
  const std::vector<Json> workers = all_workers(call.service);
  std::vector<std::string_view> names;
  std::size_t running = 0;
  for (const Json& worker : workers) {
    if (names.emplace_back(worker.at("name").get_ref<const std::string&>()) == name)
      running += worker.at("running").get<std::size_t>();
  }
  if (std::ranges::count(names, name) == 0) {
    throw Refusal(Fault::not_found,
                  fmt::format("there is no worker {}; {}", text::quote(name),
                              names.empty() ? "none is connected" : text::suggestion(name, names)));
  }
  call.service.mark_worker(name, mark, call.caller());
  return json_reply({{"name", name}, {"running", running}});
}

}  // namespace

Result list_workers(Call& call) {
  std::vector<Json> workers = all_workers(call.service);
  std::set<std::string> connected;
  for (const auto& [key, worker] : call.service.dispatcher().workers()) connected.insert(worker.alias);
  Json pools = Json::array();
  for (const queue::Pool* pool : call.service.pools().all(call.service.now().steady)) {
    pools.push_back({{"name", pool->name},
                     {"max", pool->most},
                     {"failure", pool->failure.empty() ? Json{} : Json(pool->failure)}});
    for (const auto& [name, reason] : pool->pending) {
      if (connected.contains(name)) continue;
      WorkerState pilot{.name = name, .said_slots = pool->offer.slots};
      pilot.capacity.set(pool->offer.has, {});
      workers.emplace_back(worker_json(pilot, {})).update({{"state", "pending"}, {"reason", reason}});
    }
  }
  return json_reply({{"workers", workers}, {"pools", pools}});
}

Result drain_worker(Call& call) { return set_mark(call, Mark::drained); }
Result resume_worker(Call& call) { return set_mark(call, Mark::none); }
Result declare_dead(Call& call) { return set_mark(call, Mark::dead); }

}  // namespace fairfeed::api

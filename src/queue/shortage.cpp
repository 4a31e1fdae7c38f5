#include "queue/shortage.h"

#include <algorithm>
#include <cassert>

#include "queue/run_times.h"

namespace fairfeed::queue {
namespace {

constexpr std::size_t most_holders_read = 1'000;

// Returns a resource that the worker has too little of free, or else an empty name for its slots.
std::optional<std::string> lack_of(const WorkerState& worker, const Resources& need) {
  const Resources free = worker.capacity.free();
  for (const auto& [name, amount] : need) {
    if (amount > free[name] && !is_kind(name)) return name;
  }
  return worker.leases >= worker.slots() ? std::optional<std::string>{""} : std::nullopt;
}

}  // namespace

std::vector<const WorkerState*> workers_for(const Service& service, const Resources& need) {
  std::vector<const WorkerState*> found;
  for (const auto& [key, worker] : service.dispatcher().workers()) {
    if (worker.takes_jobs(service.now().steady) && worker.could_run(need, service.now().steady))
      found.push_back(&worker);
  }
  return found;
}

// Workers may lack different things. This reports what most of them lack, and counts only those workers.
std::optional<Shortage> shortage_of(const Service& service, const Resources& need) {
  std::map<std::string, std::set<const WorkerState*>> lacking;
  for (const WorkerState* worker : workers_for(service, need)) {
    const std::optional<std::string> lack = lack_of(*worker, need);
    if (!lack) return std::nullopt;
    lacking[*lack].insert(worker);
  }
  assert(!lacking.empty());
  const auto commonest =
      std::ranges::max_element(lacking, {}, [](const auto& lack) { return lack.second.size(); });
  const std::set<const WorkerState*>& workers = commonest->second;
  Shortage shortage{commonest->first};
  const std::string& resource = shortage.resource;
  for (const WorkerState* worker : workers) {
    shortage.total +=
        resource.empty() ? static_cast<double>(worker->slots()) : worker->capacity.total()[resource];
    shortage.most_free = std::max(shortage.most_free, worker->capacity.free()[resource]);
  }

  std::vector<JobId> holding;
  for (const auto& [id, lease] : service.dispatcher().leases()) {
    if (holding.size() < most_holders_read && workers.contains(lease.worker) &&
        (resource.empty() || (*lease.need)[resource] > 0))
      holding.push_back(id);
  }
  ExpectedTimes times{service};
  for (const store::JobRecord& job : service.lookup().jobs(holding)) {
    shortage.holders.insert(job.user);
    if (job.preemptible && job.stops < service.rules().spec().preemption.max_stops)
      shortage.has_preemptible = true;
    const std::optional<store::Placement> placed = service.rules().try_to_place(job);
    const Duration age = service.now().steady - service.dispatcher().leases().at(job.id).since;
    if (const std::optional<Duration> left = placed ? times.left_of(job, *placed, age) : std::nullopt)
      shortage.first_end = std::min(shortage.first_end.value_or(*left), *left);
  }
  return shortage;
}

}  // namespace fairfeed::queue

#include "queue/pools.h"

#include <fmt/format.h>

#include "text/display.h"

namespace fairfeed::queue {

bool Pool::could_run(const Resources& need) const {
  Resources has = offer.has;
  for (const std::string_view kind : offer.kinds) has.set(kind, 1);
  return fits(need, has) &&
         (!offer.time_left || need[core::time_needed] <= time_left_in_steps(*offer.time_left));
}

void Pools::report(Pool pool, Time now) {
  std::erase_if(pools_, [&](const auto& entry) { return entry.second.until <= now; });
  const auto known = pools_.find(pool.name);
  if (known != pools_.end() && known->second.controller != pool.controller)
    throw Refusal(Fault::conflict, fmt::format("another `fairfeed pilot` is keeping the pool {}; if it was "
                                               "killed, the pool is free after three of its intervals",
                                               text::quote(pool.name)));
  if (known == pools_.end() && pools_.size() >= limits::max_pools)
    throw Refusal(Fault::too_many, fmt::format("a queue has at most {} pools of pilots", limits::max_pools));
  Pool& kept = pools_[pool.name];
  kept = std::move(pool);
}

std::vector<const Pool*> Pools::all(Time now) const {
  std::vector<const Pool*> found;
  for (const auto& [name, pool] : pools_) {
    if (pool.until > now) found.push_back(&pool);
  }
  return found;
}

}  // namespace fairfeed::queue

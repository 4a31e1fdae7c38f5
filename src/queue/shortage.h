// What a waiting job lacks on the workers that could take it, and who holds that.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "queue/service.h"

namespace fairfeed::queue {

struct Shortage {
  std::string resource;  ///< This is empty if the workers lack slots.
  double total = 0;
  double most_free = 0;           ///< The most that is free on any one of the workers.
  std::set<std::string> holders;  ///< The users whose jobs hold it.
  std::optional<Duration>
      first_end;                 ///< How soon the first of those jobs should end, if that is known of any.
  bool has_preemptible = false;  ///< Whether any of those jobs could be stopped.
};

/// Returns the workers that are taking jobs, and would have room for `need` if they were idle.
std::vector<const WorkerState*> workers_for(const Service& service, const Resources& need);

/// Returns nothing if one of those workers has room now. There must be at least one.
std::optional<Shortage> shortage_of(const Service& service, const Resources& need);

}  // namespace fairfeed::queue

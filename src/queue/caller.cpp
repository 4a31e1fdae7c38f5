#include "queue/caller.h"

#include <fmt/format.h>

namespace fairfeed::queue {

std::set<JobId> visible_among(const store::Lookup& lookup, const Caller& caller, store::JobIds ids) {
  std::set<JobId> visible;
  for (const auto& [id, state] : caller.is_admin()
                                     ? lookup.states(ids)
                                     : lookup.states(lookup.matching(ids, {.visible_to = caller.name}))) {
    if (state != job::State::staged) visible.insert(id);
  }
  return visible;
}

void refuse_job(const Caller& caller, JobId id) {
  throw Refusal(Fault::not_found, fmt::format("there is no job {}{}", static_cast<std::int64_t>(id),
                                              caller.is_admin() ? "" : " of yours"));
}

}  // namespace fairfeed::queue

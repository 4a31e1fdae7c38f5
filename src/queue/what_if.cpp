#include "queue/what_if.h"

#include "core/limits.h"
#include "queue/past.h"
#include "report/page.h"

namespace fairfeed::queue {

std::string replay_beside(Service& service, const Rules& other, WallTime since) {
  const std::map<std::string, store::Member>& members = service.configuration().members();
  Past::Options options{{since, limits::max_replayed_attempts, limits::max_replayed_attempts},
                        service.now().wall,
                        {service.rules().with_shares(members), other.with_shares(members)}};
  for (const auto& [user, member] : members) options.shares[user] = member.share.value_or(1);
  const Past past{service.transaction().database(), service.lookup(), std::move(options)};

  report::Results results{
      .trace = "history", .users = past.users(), .remarks = past.remarks(), .origin = past.origin()};
  report::Page page{report::Page::Zoom::no};
  std::vector<bool> heavy;
  for (const char* name : {"in force", "edited"}) {
    const sim::Schedule schedule = past.replay(results.policies.size());
    if (results.policies.empty()) heavy = sim::heavy_users(schedule);
    results.policies.push_back({name, name, sim::measure(schedule, heavy)});
    page.add(schedule);
  }
  return page.data_of(results);
}

}  // namespace fairfeed::queue

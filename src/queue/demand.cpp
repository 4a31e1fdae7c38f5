#include "queue/demand.h"

#include <cassert>
#include <cmath>

#include "core/amount.h"

namespace fairfeed::queue {
namespace {

// Returns how many jobs with this need run at once on one pilot.
std::int64_t jobs_on_one(const Offer& pilot, const Resources& need) {
  auto count = static_cast<std::int64_t>(pilot.slots);
  for (const auto& [name, amount] : need) {
    if (is_kind(name)) continue;
    const bool is_a_fraction = is_device(name) && amount < 1;
    const std::int64_t parts = core::to_amount(is_a_fraction ? 1 : pilot.has[name]) / core::to_amount(amount);
    count = std::min(count, is_a_fraction ? parts * static_cast<std::int64_t>(pilot.has[name]) : parts);
  }
  assert(count > 0);
  return count;
}

bool is_held_by_the_policy(const Service& service, const store::StreamRecord& stream) {
  if (service.configuration().member(stream.user).paused) return true;
  const std::optional<feeder::Feeder::Explained> first = service.explain(stream.id, stream.need);
  return first && first->reason.kind != Reason::Kind::next && first->reason.kind != Reason::Kind::behind;
}

}  // namespace

// Only the streams that fit are examined, and only until there is enough for all the pilots.
std::int64_t demand_for(const Service& service, const Pool& pool) {
  constexpr std::int64_t most_streams = 100'000;
  if (service.feeder() == nullptr || service.configuration().is_paused()) return 0;
  double pilots = 0;
  for (const store::StreamRecord& stream : service.busy_streams("", most_streams)) {
    if (pilots >= static_cast<double>(pool.most)) break;
    if (!pool.could_run(stream.need) || is_held_by_the_policy(service, stream)) continue;
    const std::int64_t each = jobs_on_one(pool.offer, stream.need);
    pilots += static_cast<double>(service.lookup().count_in_stream(stream.id, each * pool.most)) /
              static_cast<double>(each);
  }
  constexpr double rounding_error = 1e-9;
  return std::min(static_cast<std::int64_t>(std::ceil(pilots - rounding_error)), pool.most);
}

}  // namespace fairfeed::queue

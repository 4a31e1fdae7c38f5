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
    assert(amount > 0);  // a need of zero is dropped when it is read
    const bool is_a_fraction = is_device(name) && amount < 1;
    const std::int64_t parts = core::to_amount(is_a_fraction ? 1 : pilot.has[name]) / core::to_amount(amount);
    count = std::min(count, is_a_fraction ? parts * static_cast<std::int64_t>(pilot.has[name]) : parts);
  }
  assert(count > 0);
  return count;
}

// Counts the queued jobs that the policy would let start. Streams that are under one limit share its room.
class Startable {
 public:
  explicit Startable(const Service& service) : service_(service) {}

  double count_in(const store::StreamRecord& stream, std::int64_t most) {
    if (service_.configuration().is_paused(stream.user, stream.need)) return 0;
    const std::optional<feeder::Feeder::Explained> first = service_.explain(stream.id, stream.need);
    if (!first || (first->reason.kind != Reason::Kind::next && first->reason.kind != Reason::Kind::behind))
      return 0;
    auto count = static_cast<double>(service_.lookup().count_in_stream(stream.id, most));
    for (const auto& [limit, room] : first->vacancies)
      count = std::min(count, (1 - taken_[limit]) * static_cast<double>(room));
    for (const auto& [limit, room] : first->vacancies)
      taken_[limit] += count > 0 ? count / static_cast<double>(room) : 0;
    return std::max(count, 0.0);
  }

 private:
  const Service& service_;
  std::map<const core::Limit*, double> taken_;  // the part of each limit's room
};

}  // namespace

// Only the streams that fit are examined, and only until there is enough for all the pilots.
std::int64_t demand_for(const Service& service, const Pool& pool) {
  constexpr std::int64_t most_streams = 100'000;
  if (service.feeder() == nullptr || service.configuration().is_paused()) return 0;
  double pilots = 0;
  Startable startable{service};
  for (const store::StreamRecord& stream : service.busy_streams("", most_streams)) {
    if (pilots >= static_cast<double>(pool.most)) break;
    if (!pool.could_run(stream.need)) continue;
    const std::int64_t each = jobs_on_one(pool.offer, stream.need);
    pilots += startable.count_in(stream, each * pool.most) / static_cast<double>(each);
  }
  constexpr double rounding_error = 1e-9;
  return std::min(static_cast<std::int64_t>(std::ceil(pilots - rounding_error)), pool.most);
}

}  // namespace fairfeed::queue

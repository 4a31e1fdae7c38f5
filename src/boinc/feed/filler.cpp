#include "boinc/feed/filler.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace fairfeed::boinc {
namespace {

// A newcomer is given another's slot once no job has been taken for this long.
constexpr core::Duration longest_wait_for_a_slot = std::chrono::milliseconds{250};

}  // namespace

Filler::Filler(const policy::Spec& spec, Catalog& catalog, Supply& supply, Array& array,
               const HostClasses& classes, std::vector<std::pair<Path, core::Share>> shares, core::Time now)
    : catalog_(catalog),
      supply_(supply),
      array_(array),
      classes_(classes),
      gated_(spec.has_gates()),
      quota_(spec, array.occupants(), catalog,
             [this](const Path& path, bool paused) { feeder_.set_paused(path, paused); }),
      gates_(spec, catalog, array.occupants()),
      probes_(catalog, array.occupants(), classes),
      now_(now),
      last_moved_(now),
      feeder_(build_for_classes(spec), supply, array, now,
              {.shares = std::move(shares), .on_claim = [this](const feeder::Row& row) { claimed(row); }}) {}

void Filler::see(std::span<const Occupant> taken, core::Time now) {
  for (const Occupant& one : taken) feeder_.vacate(job::JobId{one.job.id});
  probes_.see(taken, now);
  if (!taken.empty() || !is_jammed()) last_moved_ = now;
}

void Filler::fill(core::Time now) {
  now_ = now;
  const Weights weights = classes_.weights();
  array_.withdraw_misplaced();
  const bool has_boosts = (array_.is_full() || gated_ || weights.size() > 1) && make_way_for_boosts();
  if (gated_) {
    for (const std::size_t slot : gates_.divide(weights, feeder_, now)) array_.withdraw(slot);
  }
  for (const std::size_t slot : quota_.divide(weights)) array_.withdraw(slot);
  // This comes before the probes, or a newcomer's job would enter as one and soon make way for another.
  if (!newcomers_.empty() && is_jammed() && now - last_moved_ >= longest_wait_for_a_slot) welcome();
  // A boosted job that entered as a probe would be shown with the usual priority.
  const std::vector<feeder::StreamId> probes =
      has_boosts ? std::vector<feeder::StreamId>{} : probes_.choose(now);
  make_way_for(probes);
  turn({}, probes);

  // If slots stay empty, nobody else needs them, so purged jobs may have them.
  if (!array_.is_full() && !feeder_.has_waiting() && supply_.wake(core::Time::max())) {
    for (const std::size_t slot : quota_.divide(weights)) array_.withdraw(slot);
    turn({});
  }
}

void Filler::refund_all(core::Time now) {
  feeder_.set_paused({}, true);
  for (std::size_t slot = 0; slot < array_.occupants().size(); ++slot) array_.withdraw(slot);
  feeder_.turn(now);
}

void Filler::claimed(const feeder::Row& row) {
  quota_.claimed(class_of(row.stream));
  if (const auto probe = std::ranges::find(to_probe_, row.stream); probe != to_probe_.end()) {
    to_probe_.erase(probe);
    array_.expect_probe(id_of(row.place.job), probes_.usual_score(class_of(row.stream)));
  }
  if (newcomers_.empty() && welcomed_.empty()) return;
  const std::shared_ptr<const Route> route = catalog_.about(row.stream).value().route;
  newcomers_.erase(route);
  if (!welcomed_.empty() && !welcomed_.contains(route)) feeder_.set_paused({}, true);
}

// Withdraws jobs that a waiting job of their own leaf and class outranks. The refund gives that leaf the slot
// back. Returns whether there were any.
bool Filler::make_way_for_boosts() {
  using Line = std::pair<const Route*, ClassId>;
  if (catalog_.untold().empty()) return false;
  std::map<Line, std::map<feeder::Place, std::size_t, std::greater<>>> worst_first;
  for (std::size_t slot = 0; slot < array_.occupants().size(); ++slot) {
    const std::optional<Occupant>& one = array_.occupants()[slot];
    const std::optional<feeder::Row> row = one && !one->is_probe ? catalog_.find(one->job.id) : std::nullopt;
    if (one && row) worst_first[{one->route.get(), one->host_class}].emplace(row->place, slot);
  }
  std::map<Line, std::set<feeder::Place>> best_first;
  for (const auto& [id, news] : catalog_.untold()) {
    const std::optional<StreamInfo> stream = catalog_.about(id);
    if (!stream || stream->id != id || stream->waiting == 0) continue;
    const auto held = worst_first.find({stream->route.get(), class_of(id)});
    if (held == worst_first.end()) continue;
    for (const feeder::Place& place : catalog_.head_of(id, held->second.size()))
      best_first[held->first].insert(place);
  }
  bool has_made_way = false;
  for (const auto& [line, waiting] : best_first) {
    auto best = waiting.begin();
    for (const auto& [place, slot] : worst_first.at(line)) {
      if (best == waiting.end() || best++->priority <= place.priority) break;
      array_.withdraw(slot);
      has_made_way = true;
    }
  }
  return has_made_way;
}

// Under a gate, the job in a slot may be what blocks a probe, even if other slots are empty.
void Filler::make_way_for(std::span<const feeder::StreamId> probes) {
  std::map<ClassId, std::size_t> needed;
  for (const feeder::StreamId id : probes) {
    const std::optional<StreamInfo> stream = catalog_.about(id);
    if (!stream || (++needed[class_of(id)] <= quota_.room_of(class_of(id)) && !gated_)) continue;
    if (const std::optional<std::size_t> slot = probes_.slot_for(*stream)) array_.withdraw(*slot);
  }
}

// Returns whether no job can enter until one leaves: the array is full, or a gate blocks all waiting jobs.
bool Filler::is_jammed() const {
  return array_.is_full() ||
         (gated_ && feeder_.has_waiting() && array_.empty_count() < array_.occupants().size());
}

// Offers up to half of their classes' slots to the newcomers, so that they need not wait for slots to empty.
// The policy still decides whose turn it is, and the first pick from any other leaf ends the offer.
void Filler::welcome() {
  welcomed_ = std::exchange(newcomers_, {});
  std::map<ClassId, std::size_t> waiting;
  catalog_.for_each_stream([&](const StreamInfo& stream) {
    if (welcomed_.contains(stream.route)) waiting[class_of(stream.id)] += stream.waiting;
  });
  Slots offered;
  for (const auto& [id, count] : waiting) {
    Slots held = most_crowded_first(array_.occupants(),
                                    [of = id](const Occupant& one) { return one.host_class == of; });
    held.resize(std::min(count, (held.size() + 1) / 2));
    offered.insert(offered.end(), held.begin(), held.end());
  }
  turn(std::move(offered));
  welcomed_.clear();
  feeder_.set_paused({}, false);
}

void Filler::turn(Slots offered, std::span<const feeder::StreamId> probes) {
  quota_.begin_turn(offered);
  array_.offer(std::move(offered));
  to_probe_.assign(probes.begin(), probes.end());
  feeder_.turn(now_, probes);
  to_probe_.clear();
  array_.offer({});
}

}  // namespace fairfeed::boinc

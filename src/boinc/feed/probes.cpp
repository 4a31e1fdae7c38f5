#include "boinc/feed/probes.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <tuple>

#include "boinc/feed/slot_quota.h"

namespace fairfeed::boinc {
namespace {

using namespace std::chrono_literals;

constexpr core::Duration least_patience = 250ms;
constexpr core::Duration most_patience = 1h;
constexpr core::Duration slowest_rounds = 1min;

constexpr std::int64_t most_arrays_between_probes = 20;

// A group whose last job was taken soon enough to give these log odds gets another probe at once.
constexpr double odds_worth_following = 0.5;

// From these odds on, a probe is followed by two.
constexpr double odds_worth_doubling = 2;

}  // namespace

void Probes::see(std::span<const Occupant> taken, core::Time now) {
  for (const Occupant& one : taken) {
    Pace& pace = paces_.at(one.host_class);
    // The estimate grows at most fourfold at a time, so that one long outage does not delay later probes.
    if (pace.last_event != now && pace.last_event != core::Time{})
      pace.lull =
          std::max(std::min(now - pace.last_event, patience(one.host_class)), pace.lull - pace.lull / 16);
    pace.last_event = now;
    pace.rounds = 0;
    one.group->standstill_probed = {};

    const bool is_doubled = is_worth_doubling(one);
    if (!is_doubled && !is_worth_following(one)) continue;
    const std::optional<feeder::Row> row = catalog_.find(one.job.id);
    const std::optional<StreamInfo> stream = row ? catalog_.about(row->stream) : std::nullopt;
    if (!stream || stream->waiting == 0 || std::ranges::count(chosen_, stream->id) > 0) continue;
    add(*stream);
    if (is_doubled && stream->waiting > 1) add(*stream);
  }
}

// Where few hosts ask, one probe at a time would take long to show that a batch is good.
bool Probes::is_worth_doubling(const Occupant& taken) const {
  if (!taken.is_probe || taken.group->evidence.sooner < odds_worth_doubling) return false;
  const auto left = std::ranges::count_if(
      occupants_, [&](const std::optional<Occupant>& other) { return other && other->group == taken.group; });
  return static_cast<std::size_t>(left) + 2 <= most_in(taken.host_class);
}

// A job is followed by a probe if it was taken suspiciously soon, and has left none like it to be compared.
// With many users some batch is always lucky, so a batch counts only after a probe. Once in an array's worth,
// so is a job that outranked the others and was the last of its batch in the array.
bool Probes::is_worth_following(const Occupant& taken) {
  const auto has_left_one_of = [&](const Group& group, std::int64_t highest) {
    return std::ranges::any_of(occupants_, [&](const std::optional<Occupant>& other) {
      return other && other->score() <= highest && group.contains(*other->group);
    });
  };
  const Group* lucky = nullptr;
  for (const Group* group = taken.is_probe ? taken.group.get() : taken.group->parent_in_class();
       group != nullptr; group = group->parent_in_class()) {
    if (group->evidence.sooner > odds_worth_following) lucky = group;
  }
  if (lucky != nullptr && taken.score() <= usual_score(taken.host_class) &&
      !has_left_one_of(*lucky, taken.score()))
    return true;

  std::int64_t& next = paces_.at(taken.host_class).next_levelled;
  if (taken.is_probe || classes_.taken() < next || has_left_one_of(*taken.group, INT64_MAX)) return false;
  const bool outranked = taken.score() > usual_score(taken.host_class);
  next = classes_.taken() + (outranked ? std::ssize(occupants_) : 1);
  return outranked;
}

std::vector<feeder::StreamId> Probes::choose(core::Time now) {
  for (const auto& [id, one] : classes_.all()) {
    if (is_round_due(id, now)) look_beyond_a_standstill(id, now);
  }
  look_for_absent_kinds(now);
  return std::exchange(chosen_, {});
}

// A probe takes the place of an old one if there are many, and otherwise one of its own user's if it can.
std::optional<std::size_t> Probes::slot_for(const StreamInfo& stream) const {
  const ClassId id = class_of(stream.id);
  Slots probes = most_crowded_first(
      occupants_, [&](const Occupant& one) { return one.host_class == id && one.is_probe; });
  if (probes.size() >= most_in(id))
    return *std::ranges::min_element(probes, {},
                                     [&](std::size_t slot) { return occupants_[slot].value().since; });

  const Slots own = most_crowded_first(occupants_, [&](const Occupant& one) {
    return one.host_class == id && !one.is_probe && one.job.user == stream.group->user;
  });
  if (own.size() > 1) return own.front();
  const Slots any = most_crowded_first(
      occupants_, [&](const Occupant& one) { return one.host_class == id && !one.is_probe; });
  return any.empty() ? std::nullopt : std::optional{any.front()};
}

std::int64_t Probes::usual_score(ClassId id) const {
  std::vector<std::int64_t> scores;
  for (const std::optional<Occupant>& one : occupants_) {
    if (one && one->host_class == id) scores.push_back(one->score());
  }
  if (scores.empty()) return INT32_MAX;
  const auto middle = scores.begin() + std::ssize(scores) / 2;
  std::ranges::nth_element(scores, middle);
  return *middle;
}

core::Duration Probes::patience(ClassId id) const {
  return std::clamp(4 * paces_.at(id).lull, least_patience, most_patience);
}

// Probes get a fifth of a class's slots.
std::size_t Probes::most_in(ClassId id) const {
  const auto held = std::ranges::count_if(
      occupants_, [&](const std::optional<Occupant>& one) { return one && one->host_class == id; });
  return std::max<std::size_t>(static_cast<std::size_t>(held) / 5, 1);
}

// There may always be another batch to probe, so the rounds back off while no job is taken or submitted.
bool Probes::is_round_due(ClassId id, core::Time now) {
  Pace& pace = paces_.at(id);
  if (pace.last_event == core::Time{}) pace.last_event = now;
  if (std::exchange(pace.streams_made, catalog_.streams_made()) != catalog_.streams_made()) pace.rounds = 0;
  const core::Duration wait =
      std::min(patience(id) * (1 << std::min(pace.rounds, 8)), std::max(patience(id), slowest_rounds));
  return now >= std::max(pace.last_event, pace.last_round) + wait;
}

// A batch that was taken out of turn goes first, and then one of each kind that has no slot. After a bad
// batch, its user's newest one is the likeliest to be good.
void Probes::look_beyond_a_standstill(ClassId id, core::Time now) {
  Pace& pace = paces_.at(id);
  pace.last_round = now;
  ++pace.rounds;
  // Most standstills are only a lull. A batch that was probed in vain waits for one four times as long.
  const core::Duration length = now - classes_.all().at(id).untaken_since;
  const std::vector<StreamInfo> streams = without_a_slot([&](const StreamInfo& one) {
    const Group& batch = *one.group;
    return class_of(one.id) == id && (batch.evidence.sooner > 0 || length >= 4 * batch.standstill_probed ||
                                      has_been_absent(batch, most_arrays_between_probes));
  });
  const auto rank = [&](const StreamInfo* one) {
    const Group& batch = *one->group;
    const Group& kind = *batch.parent;
    return std::tuple{batch.evidence.sooner <= 0,
                      kind.last_in_array == classes_.taken() ? INT64_MAX : kind.last_probed,
                      batch.last_probed, -batch.batch};
  };
  std::vector<const StreamInfo*> left;
  left.reserve(streams.size());
  for (const StreamInfo& stream : streams) left.push_back(&stream);
  for (std::size_t count = most_in(id); count > 0 && !left.empty(); --count) {
    const auto next = std::ranges::min_element(left, {}, rank);
    add(**next);
    (*next)->group->standstill_probed = length;
    left.erase(next);
    pace.last_event = now;
  }
}

// While the array moves, some hosts may still find nothing in it. So now and then each kind gets a slot. That
// is sooner at first for a kind that only waits behind its own user's jobs, as it then costs the others
// nothing.
void Probes::look_for_absent_kinds(core::Time now) {
  const std::int64_t slots = std::ssize(occupants_);
  if (now < next_look_ || classes_.taken() < std::max(slots, looked_at_taken_ + slots / 2)) return;
  next_look_ = now + least_patience;
  looked_at_taken_ = classes_.taken();
  std::set<const Route*> holders;
  for (const std::optional<Occupant>& one : occupants_) {
    if (one) holders.insert(one->route.get());
  }
  const std::vector<StreamInfo> streams = without_a_slot([&](const StreamInfo& one) {
    const Group& kind = *one.group->parent;
    const std::int64_t soonest =
        holders.contains(one.route.get()) ? 1 << std::min(kind.probes / 2, 8) : INT64_MAX;
    return has_been_absent(kind, std::min(soonest, most_arrays_between_probes));
  });
  const auto oldest = std::ranges::min_element(streams, {}, [](const StreamInfo& one) {
    return std::tuple{one.group->parent->parent->last_in_array, one.group->parent->last_probed,
                      one.group->last_probed};
  });
  if (oldest != streams.end()) add(*oldest);
}

std::vector<StreamInfo> Probes::without_a_slot(
    const std::function<bool(const StreamInfo&)>& is_wanted) const {
  std::set<const Group*> present;
  for (const std::optional<Occupant>& one : occupants_) {
    if (!one) continue;
    present.insert(one->group.get());
    for (Group* group = one->group.get(); group != nullptr; group = group->parent.get())
      group->last_in_array = classes_.taken();
  }
  std::vector<StreamInfo> streams;
  catalog_.for_each_stream([&](const StreamInfo& stream) {
    if (stream.waiting > 0 && is_wanted(stream) && !present.contains(stream.group.get()))
      streams.push_back(stream);
  });
  return streams;
}

bool Probes::has_been_absent(const Group& group, std::int64_t arrays) const {
  return !group.last_in_array || classes_.taken() - *group.last_in_array >= arrays * std::ssize(occupants_);
}

void Probes::add(const StreamInfo& stream) {
  stream.group->parent->probes = std::min(stream.group->parent->probes + 1, 1'000);
  chosen_.push_back(stream.id);
  stream.group->last_probed = stream.group->parent->last_probed = ++count_;
}

}  // namespace fairfeed::boinc

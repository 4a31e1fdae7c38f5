#include "boinc/classes/host_classes.h"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <set>

namespace fairfeed::boinc {
namespace {

constexpr double arrays_recent = 10;

// Two classes are alike if, over a match of this variance, the odds of one's jobs being taken were within
// two thirds as much again of the other's. Two kinds of host can do that too, but if they ask for several
// jobs they give themselves away by taking first many of one class and then many of the other.
constexpr double variance_of_a_match = 20;
constexpr double most_log_odds_if_alike = 0.5;
constexpr double most_dispersion_if_alike = 2;
constexpr double weight_on_trial = 5;
constexpr double longest_trial = 50;  // in arrays

// Each attempt at joining two classes that proves wrong makes the next take four times as long.
double reluctance(int mistakes) { return std::pow(4, std::clamp(mistakes, 0, 4)); }

void add_once(std::vector<Group*>& groups, Group* group) {
  if (std::ranges::find(groups, group) == groups.end()) groups.push_back(group);
}

}  // namespace

// This is Webster's method of apportioning seats.
std::map<ClassId, std::size_t> apportion(std::size_t total, const Weights& weights,
                                         const std::map<ClassId, std::size_t>& wanted) {
  struct Party {
    ClassId id;
    double weight;
    std::size_t wanted;
    std::size_t given = 0;
  };
  std::vector<Party> parties;
  for (const auto& [id, weight] : weights)
    parties.push_back({id, weight, wanted.contains(id) ? wanted.at(id) : total});
  const auto claim = [](const Party& party) {
    return std::tuple{party.given < party.wanted, party.given == 0,
                      party.weight / (static_cast<double>(party.given) + 0.5)};
  };
  for (; total > 0 && !parties.empty(); --total) {
    Party& next = *std::ranges::max_element(parties, {}, claim);
    if (next.given == next.wanted) break;
    ++next.given;
  }
  std::map<ClassId, std::size_t> parts;
  for (const Party& party : parties) parts[party.id] = party.given;
  return parts;
}

std::optional<HostClasses::Change> HostClasses::see(std::span<const Occupant> taken, core::Time now) {
  if (taken.empty()) return std::nullopt;
  count(taken, now);
  std::optional<Change> change = split(witness_.see(taken, now));
  if (!change) change = join_alike();
  if (!change) change = join_outranked();
  return change ? change : join_to_make_room();
}

void HostClasses::excuse_the_absent(core::Time now) {
  std::set<ClassId> present;
  for (const std::optional<Occupant>& one : occupants_) {
    if (one) present.insert(one->group->host_class());
  }
  for (auto& [id, one] : classes_) {
    if (!present.contains(id)) one.untaken_since = now;
  }
}

bool HostClasses::is_shunned(ClassId id) const {
  const HostClass& one = classes_.at(id);
  return !one.last_taken && static_cast<double>(taken_ - one.made) >= arrays(arrays_recent / 2);
}

Weights HostClasses::weights() const {
  double unwanted = 0;
  double dormant = 0;
  for (const auto& [id, one] : classes_) {
    if (!is_recent(one.last_taken)) ++(one.last_taken ? dormant : unwanted);
  }
  Weights weights;
  for (const auto& [id, one] : classes_) {
    weights[id] = id == busiest_ ? 2 : 1;
    if (!is_recent(one.last_taken)) weights[id] = one.last_taken ? 0.5 / dormant : 0.1 / unwanted;
  }
  if (trial_) weights.at(trial_->enlarged) *= weight_on_trial;
  return weights;
}

void HostClasses::count(std::span<const Occupant> taken, core::Time now) {
  taken_ += std::ssize(taken);
  for (auto& [id, one] : classes_)
    one.recent *= std::exp(-static_cast<double>(taken.size()) / arrays(arrays_recent));
  for (const Occupant& job : taken) {
    for (Group* group = job.group.get(); group != nullptr; group = group->parent.get())
      group->last_taken = group->last_in_array = taken_;
    HostClass& one = classes_.at(job.group->host_class());
    one.untaken_since = now;
    one.last_taken = taken_;
    ++one.taken;
    ++one.recent;
  }
  for (const auto& [id, one] : classes_) {
    if (one.recent > 1.5 * classes_.at(busiest_).recent) busiest_ = id;
  }
}

// The widest group that has nearly as much evidence is the one to blame, so that each of an app's batches
// need not be found out in turn.
std::optional<HostClasses::Change> HostClasses::split(const std::vector<Group*>& changed) {
  for (const auto odds : {&Evidence::later, &Evidence::sooner}) {
    const auto found =
        std::ranges::find_if(changed, [&](Group* group) { return group->evidence.*odds >= conclusive; });
    if (found == changed.end()) continue;
    Group* widest = *found;
    for (Group* group = widest; group != nullptr; group = group->parent_in_class()) {
      if (group->evidence.*odds >= conclusive * 3 / 4) widest = group;
    }
    return set_apart(widest->host_class(),
                     odds == &Evidence::later ? blame_for_later(*widest) : blame_for_sooner(*widest));
  }
  return std::nullopt;
}

// Jobs that are never taken are more often a mistake in their bounds than a matter of their app, whose other
// jobs should not suffer for it.
std::vector<Group*> HostClasses::blame_for_later(Group& group) const {
  std::vector<Group*> kinds;
  for (const std::optional<Occupant>& one : occupants_) {
    Group* kind = one ? one->group->parent_in_class() : nullptr;
    if (kind != nullptr && kind->parent_in_class() == &group) add_once(kinds, kind);
  }
  const bool any_taken = std::ranges::any_of(kinds, [&](Group* kind) { return is_recent(kind->last_taken); });
  return kinds.empty() || any_taken ? std::vector{&group} : kinds;
}

// If most other jobs of the class are never taken, then those are the ones to leave. New batches join their
// kind's class, and should not find only such jobs there.
std::vector<Group*> HostClasses::blame_for_sooner(Group& group) const {
  std::vector<Group*> untaken;
  std::ptrdiff_t majority = 0;
  for (const std::optional<Occupant>& one : occupants_) {
    if (!one || one->group->host_class() != group.host_class() || group.contains(*one->group)) continue;
    const bool is_untaken = !is_recent(one->group->last_taken);
    majority += is_untaken ? 1 : -1;
    Group* kind = one->group->parent_in_class();
    if (is_untaken)
      add_once(untaken, kind != nullptr && !is_recent(kind->last_taken) ? kind : one->group.get());
  }
  const bool others_are_taken = group.evidence.others_taken > 3 * group.evidence.own_taken;
  return majority <= 0 || others_are_taken ? std::vector{&group} : untaken;
}

// Two kinds of host may happen to ask in the proportion of their classes' slots. So a pair that is found
// alike plays again with the slots divided differently. Only the same hosts follow the slots. Batches of one
// kind are spared that, since the same hosts nearly always take them.
std::optional<HostClasses::Change> HostClasses::join_alike() {
  for (auto& [pair, match] : witness_.matches) {
    const bool is_on_trial = trial_ && trial_->pair == pair;
    const int moves = std::max(classes_.at(pair.first).moves, classes_.at(pair.second).moves);
    // A group may well be set apart twice while the classes settle, so only every third time counts.
    const double needed =
        variance_of_a_match * (is_on_trial ? 2 : reluctance(moves / 3 + failed_trials_[pair]));
    if (match.variance < needed) continue;
    const bool is_alike = std::abs(match.surplus) <= most_log_odds_if_alike * match.variance &&
                          match.squares <= most_dispersion_if_alike * match.variance;
    if (is_alike && (is_on_trial || share_a_kind(pair.first, pair.second)))
      return join(pair.first, pair.second);
    if (is_alike && trial_) continue;
    match = {};
    if (is_alike) trial_ = Trial{pair, pair.second == busiest_ ? pair.first : pair.second, taken_};
    if (is_on_trial) ++failed_trials_[std::exchange(trial_, std::nullopt).value().pair];
  }
  if (trial_ && static_cast<double>(taken_ - trial_->began) > arrays(longest_trial))
    ++failed_trials_[std::exchange(trial_, std::nullopt).value().pair];
  return std::nullopt;
}

bool HostClasses::share_a_kind(ClassId first, ClassId second) const {
  std::set<const Group*> kinds;
  for (const std::optional<Occupant>& one : occupants_) {
    if (one && one->host_class == first) kinds.insert(one->group->parent.get());
  }
  return std::ranges::any_of(occupants_, [&](const std::optional<Occupant>& one) {
    return one && one->host_class == second && kinds.contains(one->group->parent.get());
  });
}

// A class whose jobs are always outranked takes part in no match, and would never be sent if it were kept
// apart for ever. So it is joined in time, and is set apart again if the evidence comes back.
std::optional<HostClasses::Change> HostClasses::join_outranked() {
  for (const auto& [id, one] : classes_) {
    const int moves = std::max(one.moves, classes_.at(busiest_).moves);
    const double term = arrays(arrays_recent) * reluctance(moves - 1) * (one.last_taken ? 1 : 16);
    if (id != busiest_ && static_cast<double>(witness_.outranked_for(id)) > term)
      return join(std::min(id, busiest_), std::max(id, busiest_));
  }
  return std::nullopt;
}

// Bad batches could use up the classes. So that one number stays free, two that no host wants are joined.
std::optional<HostClasses::Change> HostClasses::join_to_make_room() {
  if (classes_.size() < most_classes) return std::nullopt;
  std::vector<std::pair<std::optional<std::int64_t>, ClassId>> idle;
  for (const auto& [id, one] : classes_) {
    if (one.last_taken ? !is_recent(one.last_taken) : is_shunned(id)) idle.emplace_back(one.last_taken, id);
  }
  if (idle.size() < 2) return std::nullopt;
  std::ranges::sort(idle);
  return join(std::min(idle[0].second, idle[1].second), std::max(idle[0].second, idle[1].second));
}

HostClasses::Change HostClasses::set_apart(ClassId from, const std::vector<Group*>& groups) {
  assert(!groups.empty());
  const Change change{from, class_of_siblings(from, *groups.front()).value_or(class_for_newcomers(from)),
                      false};
  HostClass& to =
      classes_
          .try_emplace(change.to, HostClass{.untaken_since = classes_.at(from).untaken_since, .made = taken_})
          .first->second;
  for (Group* group : groups) {
    group->placed = change.to;
    to.moves = std::max(to.moves, ++group->moves);
    if (is_recent(group->last_taken)) to.last_taken = std::max(to.last_taken, group->last_taken);
  }
  for (const std::optional<Occupant>& one : occupants_) {
    if (one && !to.last_taken && one->group->host_class() == change.to)
      to.untaken_since = std::min(to.untaken_since, one->since);
  }
  start_afresh(change);
  return change;
}

HostClasses::Change HostClasses::join(ClassId first, ClassId second) {
  assert(first < second);
  const HostClass gone = classes_.extract(second).mapped();
  HostClass& kept = classes_.at(first);
  kept = {std::max(kept.untaken_since, gone.untaken_since),
          std::max(kept.last_taken, gone.last_taken),
          std::min(kept.made, gone.made),
          0,
          kept.recent + gone.recent,
          0};
  if (busiest_ == second) busiest_ = first;
  groups_.for_each([&](Group& group) {
    if (group.placed == second) group.placed = first;
  });
  const Change change{second, first, true};
  start_afresh(change);
  return change;
}

// A batch may be found out before the rest of its kind, which the same hosts nearly always take. So the first
// time that the rest is set apart, it follows that batch.
std::optional<ClassId> HostClasses::class_of_siblings(ClassId from, const Group& group) const {
  if (group.moves > 0 || group.level == Group::Level::batch) return std::nullopt;
  std::set<const Group*> kinds;
  for (const std::optional<Occupant>& one : occupants_) {
    if (one && one->group->host_class() == from && group.contains(*one->group))
      kinds.insert(one->group->parent.get());
  }
  for (const std::optional<Occupant>& one : occupants_) {
    if (one && one->group->host_class() != from && kinds.contains(one->group->parent.get()) &&
        is_recent(one->group->last_taken))
      return one->group->host_class();
  }
  return std::nullopt;
}

// Returns a number that is not in use, or else the class that has gone longest without a job being taken.
ClassId HostClasses::class_for_newcomers(ClassId from) const {
  std::optional<ClassId> idlest;
  for (ClassId id = 0; id < most_classes; ++id) {
    if (!classes_.contains(id)) return id;
    if (id != from && (!idlest || classes_.at(id).last_taken < classes_.at(*idlest).last_taken)) idlest = id;
  }
  return idlest.value_or(0);
}

void HostClasses::start_afresh(const Change& change) {
  for (auto& [id, one] : classes_) {
    if (id == change.from || id == change.to) one.taken = 0;
  }
  groups_.for_each([&](Group& group) {
    if (group.placed == (group.parent ? group.parent->host_class() : 0)) group.placed.reset();
    if (group.host_class() == change.from || group.host_class() == change.to) group.evidence = {};
  });
  const auto has_changed = [&](const Pair& pair) {
    return pair.first == change.from || pair.first == change.to || pair.second == change.from ||
           pair.second == change.to;
  };
  if (trial_ && has_changed(trial_->pair)) trial_.reset();
  std::erase_if(failed_trials_, [&](const auto& failed) { return has_changed(failed.first); });
  witness_.forget(change.from);
  witness_.forget(change.to);
}

bool HostClasses::is_recent(std::optional<std::int64_t> last_taken) const {
  return last_taken && static_cast<double>(taken_ - *last_taken) < arrays(arrays_recent);
}

}  // namespace fairfeed::boinc

#include "boinc/classes/evidence.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <set>

namespace fairfeed::boinc {
namespace {

using namespace std::chrono_literals;

// The tests ask whether a group's jobs are taken this many times as readily as the others, or as seldom.
constexpr double factor = 4;

// The jobs that one request takes are not independent, so a contest counts as at most this many.
constexpr double most_counted = 2;

// A scheduler scans from a random slot on, so it seldom reaches some slots first. A group's being taken late
// therefore counts in full only if it has this many slots.
constexpr double slots_to_even_out = 4;

// Each job that is taken wears evidence down by this much, so that a faint bias never adds up.
constexpr double wear = 0.005;

// A scheduler lists the jobs once for a request, so it may have missed one that came this recently.
constexpr core::Duration longest_request = 500ms;

// Returns the log of how much likelier the result is if the group's jobs have `ratio` times the chance of
// the others. They were `part` of the jobs, and `own` of the `all` that were taken.
double log_odds(double ratio, double part, double own, double all) {
  return own * std::log(ratio) - all * (std::log(1 - part + part * ratio) + wear);
}

}  // namespace

std::vector<Group*> Witness::see(std::span<const Occupant> taken, core::Time now) {
  std::set<ClassId> present;
  for (const std::optional<Occupant>& one : left_) {
    if (one) present.insert(one->host_class);
  }
  for (const ClassId id : present) outranked_.at(id) += taken.size();
  std::set<std::int64_t> scores;
  for (const Occupant& one : taken) scores.insert(one.score());
  for (const std::int64_t score : scores) weigh_contest(score, taken, now);
  return std::exchange(changed_, {});
}

void Witness::forget(ClassId id) {
  std::erase_if(matches,
                [&](const auto& match) { return match.first.first == id || match.first.second == id; });
  outranked_.at(id) = 0;
}

// The jobs of one score that were taken have won a contest against those of the same or a higher score that
// are left.
void Witness::weigh_contest(std::int64_t score, std::span<const Occupant> taken, core::Time now) {
  ByClass<Tally> tallies{};
  std::vector<Group*> groups;
  const auto enter = [&](const Occupant& one, std::size_t won) {
    if (one.group->host_class() != one.host_class) return;
    ++tallies.at(one.host_class).entered;
    tallies.at(one.host_class).won += won;
    outranked_.at(one.host_class) = 0;
    for (Group* group = one.group.get(); group != nullptr; group = group->parent_in_class()) {
      if (group->evidence.entered++ == 0) groups.push_back(group);
      group->evidence.won += won;
    }
  };
  for (const Occupant& one : taken) {
    if (one.score() == score) enter(one, 1);
  }
  for (const std::optional<Occupant>& one : left_) {
    if (!one || one->score() < score) continue;
    if (one->score() == score || now - one->since >= longest_request || one->outlasted >= left_.size())
      enter(*one, 0);
  }

  for (Group* group : groups) {
    Evidence& evidence = group->evidence;
    const Tally own{std::exchange(evidence.entered, 0), std::exchange(evidence.won, 0)};
    const ClassId id = group->host_class();
    const Tally& all = tallies.at(id);
    if (all.won == 0 || all.won == all.entered || own.entered == all.entered) continue;

    const auto real = [](std::size_t count) { return static_cast<double>(count); };
    const double part = real(own.entered) / real(all.entered);
    const double weight =
        std::min(1.0, most_counted / real(all.won)) * real(all.entered - all.won) / real(all.entered - 1);
    const double late_weight = weight * std::min(1.0, real(own.entered) / slots_to_even_out);
    evidence.later = std::max(
        0.0, evidence.later + late_weight * log_odds(1 / factor, part, real(own.won), real(all.won)));
    evidence.own_taken += static_cast<std::int64_t>(own.won);
    evidence.others_taken += static_cast<std::int64_t>(all.won - own.won);
    evidence.sooner += weight * log_odds(factor, part, real(own.won), real(all.won));
    // Starting again only when one of its jobs is taken lets the whole wait of the next one count.
    if (own.won > 0 && evidence.sooner <= 0) evidence = {.later = evidence.later};
    changed_.push_back(group);
  }
  weigh_matches(tallies);
}

void Witness::weigh_matches(const ByClass<Tally>& tallies) {
  for (ClassId first = 0; first < most_classes; ++first) {
    for (ClassId second = first + 1; second < most_classes; ++second) {
      const Tally& a = tallies.at(first);
      const Tally& b = tallies.at(second);
      const auto won = static_cast<double>(a.won + b.won);
      if (a.entered == 0 || b.entered == 0 || won == 0) continue;
      const double part = static_cast<double>(a.entered) / static_cast<double>(a.entered + b.entered);
      Match& match = matches[{first, second}];
      const double surplus = static_cast<double>(a.won) - won * part;
      match.surplus += surplus;
      match.squares += surplus * surplus;
      match.variance += won * part * (1 - part);
    }
  }
}

}  // namespace fairfeed::boinc

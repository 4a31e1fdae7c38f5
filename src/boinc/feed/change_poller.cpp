#include "boinc/feed/change_poller.h"

#include <algorithm>
#include <chrono>
#include <map>

namespace fairfeed::boinc {
namespace {

using namespace std::chrono_literals;

// These bounds keep a step to a few milliseconds, so that the array does not run empty meanwhile.
constexpr std::size_t jobs_in_a_step = 2'000;
constexpr std::size_t entries_in_a_step = 8'000;

constexpr std::size_t top_levels = 4;  // this many of the highest priorities are checked in every round
constexpr std::size_t levels_in_a_round = 32;
constexpr std::size_t targeted_in_a_round = 200;
constexpr std::size_t edge_width = 4;
constexpr std::size_t first_chase = 64;
constexpr std::size_t most_chases = 256;

}  // namespace

void ChangePoller::survey(Survey depth) {
  last_id_ = results_.last_id();  // read again, because a database may reuse ids after a crash
  depth_ = surveyed_ ? std::max(depth_, depth) : depth;
  surveyed_ = above_all;
}

void ChangePoller::step(core::Time now) {
  if (surveyed_) go_on_surveying(*surveyed_);
  const bool new_round = now >= next_round_;
  if (more_new_ || now >= next_new_ || new_round) find_new(now);
  if (!chases_.empty()) chase();
  if (!new_round || is_surveying()) return;

  next_round_ = now + std::max<core::Duration>(period_, 1s);
  if (results_.sees_changes()) {
    find_changed(now);
  } else {
    probe_edges();
    sweep(top_);
    find_released();
  }
  sweep(whole_);
  find_targeted();
}

void ChangePoller::go_on_surveying(IndexEntry from) {
  if (depth_ == Survey::of_jobs) {
    const std::vector<Job> jobs = results_.jobs_below(from, jobs_in_a_step);
    supply_.absorb(jobs);
    surveyed_ = jobs.size() < jobs_in_a_step
                    ? std::nullopt
                    : std::optional{IndexEntry{jobs.back().priority, jobs.back().id}};
  } else {
    const std::vector<IndexEntry> entries = results_.entries_past(from, Direction::down, entries_in_a_step);
    compare(entries);
    surveyed_ = entries.size() < entries_in_a_step ? std::nullopt : std::optional{entries.back()};
  }
  if (!surveyed_) next_round_ = {};
}

// An id is allocated before its row is written, so a gap in the ids is checked again a second later.
void ChangePoller::find_new(core::Time now) {
  const std::vector<Job> jobs = results_.newer_than(last_id_, jobs_in_a_step);
  supply_.absorb(jobs);
  if (!jobs.empty()) {
    if (jobs.back().id - last_id_ > std::ssize(jobs)) gaps_.push_back({now + 1s, last_id_, jobs.back().id});
    last_id_ = jobs.back().id;
  }
  more_new_ = jobs.size() == jobs_in_a_step;
  next_new_ = now + period_;
  for (; !gaps_.empty() && gaps_.front().due <= now; gaps_.pop_front()) {
    compare(results_.unsent_between(gaps_.front().after, gaps_.front().last));
  }
}

// A level is one priority. Reading just above a known level finds the next level, even one that is new.
void ChangePoller::probe_edges() {
  const auto& known = catalog_.levels();
  std::vector<std::int32_t> levels;
  auto level = known.rbegin();
  for (; level != known.rend() && levels.size() < top_levels; ++level) levels.push_back(level->first);
  const auto rest = std::make_reverse_iterator(known.lower_bound(last_level_));
  if (level != known.rend() && rest != known.rend() && rest->first < level->first) level = rest;
  for (; level != known.rend() && levels.size() < levels_in_a_round; ++level)
    levels.push_back(last_level_ = level->first);

  for (const Direction direction : {Direction::up, Direction::down}) {
    const std::vector<IndexEntry> entries = results_.edges(levels, direction, edge_width);
    std::map<std::int64_t, IndexEntry> doubted;
    for (const IndexEntry& entry : entries) {
      if (catalog_.doubts(entry)) doubted.try_emplace(entry.priority, entry);
    }
    if (!compare(entries)) continue;
    for (const auto& [priority, entry] : doubted) {
      if (chases_.size() < most_chases) chases_.push_back({entry, direction, first_chase});
    }
  }
}

void ChangePoller::chase() {
  const Chase next = chases_.front();
  const std::vector<IndexEntry> entries = results_.entries_past(next.from, next.direction, next.length);
  if (compare(entries) && entries.size() == next.length) {
    chases_.push_back({entries.back(), next.direction, std::min(2 * next.length, jobs_in_a_step)});
  }
  chases_.pop_front();
}

void ChangePoller::sweep(Sweep& sweep) {
  const std::vector<IndexEntry> entries = results_.entries_past(sweep.at, Direction::down, sweep.pace);
  const bool changed = compare(entries);
  sweep.passed += entries.size();
  if (entries.size() < sweep.pace || sweep.passed >= sweep.reach) {
    sweep.at = above_all;
    sweep.passed = 0;
  } else {
    sweep.at = entries.back();
  }
  if (changed && entries.size() == sweep.pace)
    chases_.push_back({entries.back(), Direction::down, sweep.pace});
}

// The jobs of an app with size classes start out inactive, and size_regulator keeps a few of them unsent.
void ChangePoller::find_released() {
  for (const auto& [id, app] : catalog_.apps()) {
    if (!app.has_size_classes) continue;
    const std::vector<IndexEntry> entries = results_.unsent_of_app(id, released_to_[id], jobs_in_a_step);
    compare(entries);
    released_to_[id] = entries.size() < jobs_in_a_step ? 0 : entries.back().id;
  }
}

// A targeted job leaves the index when it is sent, so it has to be looked up to be counted.
void ChangePoller::find_targeted() {
  const std::vector<Id> ids = catalog_.targeted_after(last_targeted_, targeted_in_a_round);
  supply_.absorb(results_.look_up(ids));
  last_targeted_ = ids.size() < targeted_in_a_round ? 0 : ids.back();
}

// mod_time is the statement's start time in whole seconds, so the query looks back 2 seconds further.
void ChangePoller::find_changed(core::Time now) {
  const auto since = std::chrono::ceil<std::chrono::seconds>(now - last_round_.value_or(now)) + 2s;
  const std::vector<IndexEntry> entries = results_.changed_within(since.count(), entries_in_a_step);
  compare(entries);
  last_round_ = now;
  if (entries.size() == entries_in_a_step && !more_new_) surveyed_ = above_all;
  depth_ = Survey::of_index;
}

// Looks up the entries that may differ from the catalog, and updates it. Returns true if any had changed.
bool ChangePoller::compare(std::span<const IndexEntry> entries) {
  std::vector<Id> ids;
  for (const IndexEntry& entry : entries) {
    if (catalog_.doubts(entry)) ids.push_back(entry.id);
  }
  const std::vector<Job> jobs = results_.look_up(ids);
  return supply_.absorb(jobs) > 0;
}

}  // namespace fairfeed::boinc

#include "boinc/feed/supply.h"

#include <algorithm>

#include "core/limits.h"

namespace fairfeed::boinc {

std::size_t Supply::absorb(std::span<const Job> jobs) {
  std::vector<Id> cancelled;
  for (const Job& job : jobs) {
    if (job.cancelled && job.fate == Fate::unsent) cancelled.push_back(job.id);
  }
  if (may_retire_ && !cancelled.empty()) retire(cancelled);
  return static_cast<std::size_t>(
      std::ranges::count_if(jobs, [&](const Job& job) { return catalog_.update(job); }));
}

std::optional<Fetched> Supply::fetched(Id job) const {
  const auto index = in_work_.find(job);
  const std::optional<feeder::Row> row = catalog_.find(job);
  if (index == in_work_.end() || !row) return std::nullopt;
  return Fetched{work_.jobs[index->second], work_.rows[index->second], work_.rows.columns(),
                 catalog_.about(row->stream).value()};
}

std::vector<core::Standing> Supply::standings() {
  std::vector<core::Standing> all = catalog_.standings();
  // A node adds up its children's histories only if it has a standing of its own.
  for (const auto& [path, history] : std::map{histories_}) {
    if (!path.empty()) histories_.try_emplace(Path{std::vector(path.begin(), path.end() - 1)});
  }
  for (core::Standing& standing : all) {
    if (const auto saved = histories_.extract(standing.path)) standing.history = saved.mapped();
  }
  for (const auto& [path, history] : std::exchange(histories_, {}))
    all.push_back({.path = path, .history = history});
  return all;
}

void Supply::check() {
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

// The claim of an obsolete job is refunded, so a user with a million cancelled jobs would win every pick
// until they were gone. Such a stream is therefore hidden until a live job turns up. Each check covers more
// jobs than the feeder's page holds, so a hidden stream has no jobs left in the tree.
bool Supply::review() {
  constexpr std::size_t look = 2 * limits::max_page + 32;
  for (int looks = 0; looks < 4 && !suspects_.empty(); ++looks) {
    const auto next = suspects_.upper_bound(last_reviewed_);
    const feeder::StreamId stream = last_reviewed_ = next == suspects_.end() ? *suspects_.begin() : *next;
    std::vector<Id> ids;
    for (const feeder::Place& place : catalog_.head_of(stream, look)) ids.push_back(id_of(place.job));
    absorb(results_.look_up(ids));
    const bool all_dead =
        ids.size() == look && std::ranges::none_of(ids, [&](Id id) { return catalog_.find(id).has_value(); });
    catalog_.set_hidden(stream, all_dead);
    if (!all_dead) suspects_.erase(stream);
  }
  return !suspects_.empty();
}

bool Supply::wake(core::Time now) {
  const auto end = resting_.upper_bound(now);
  const bool any = end != resting_.begin();
  for (auto rest = resting_.begin(); rest != end; rest = resting_.erase(rest))
    catalog_.check_in(rest->second);
  return any;
}

std::vector<job::Launch> Supply::commit(const feeder::Changes& changes) {
  feeder::Changes now{.claims = changes.claims};
  for (const feeder::Result& result : changes.results) {
    if (const auto rest = to_rest_.extract(id_of(result.outcome.job))) {
      resting_.emplace(rest.mapped(), rest.key());
    } else {
      now.results.push_back(result);
    }
  }
  std::vector<job::Launch> launches = catalog_.commit(now);
  in_work_.clear();
  try {
    if (!changes.claims.empty() && !failure_) fetch(changes.claims);
  } catch (const DatabaseError&) {
    failure_ = std::current_exception();
  }
  return launches;
}

// A failure, such as a locked row, is only logged: the jobs are not fed anyway, and polling finds them again.
void Supply::retire(std::span<const Id> jobs) {
  try {
    results_.retire(jobs);
    for (const Id id : jobs)
      log_(Level::normal, "[RESULT#{}] is not needed, as its workunit has an error", id);
  } catch (const DatabaseError& error) {
    log_(Level::warning, "cannot retire cancelled jobs for now: {}", error.what());
    may_retire_ = false;
  }
}

void Supply::fetch(std::span<const feeder::Row> claims) {
  std::vector<Id> ids;
  ids.reserve(claims.size());
  for (const feeder::Row& claim : claims) ids.push_back(id_of(claim.place.job));
  work_ = results_.fetch(ids);
  absorb(work_.jobs);
  for (std::size_t index = 0; index < work_.jobs.size(); ++index) in_work_[work_.jobs[index].id] = index;

  for (const feeder::Row& claim : claims) {
    const Id id = id_of(claim.place.job);
    if (!in_work_.contains(id)) catalog_.update({id});
    const std::optional<feeder::Row> row = catalog_.find(id);
    if (!row) suspects_.insert(claim.stream);
    if (row && class_of(row->stream) != class_of(claim.stream)) in_work_.erase(id);
  }
}

}  // namespace fairfeed::boinc

#include "store/live_keys.h"

#include <algorithm>
#include <cassert>

#include "store/operations.h"

namespace fairfeed::store {
namespace {

std::set<LiveKey> unique_keys_of(std::span<const JobRecord> jobs) {
  std::set<LiveKey> keys;
  for (const JobRecord& job : jobs) {
    if (!job.unique_key.empty()) keys.insert(LiveKey::unique_of(job));
  }
  return keys;
}

}  // namespace

std::map<LiveKey, FirstWithKey> first_with_keys(Transaction& transaction, const std::set<LiveKey>& keys) {
  std::map<LiveKey, FirstWithKey> found;
  if (keys.empty()) return found;
  const std::vector<LiveKey> asked{keys.begin(), keys.end()};
  transaction.read(op::find_first_with_key)
      .each_of(
          asked.size(),
          [&](std::size_t index) {
            return std::tie(asked[index].user, asked[index].name, asked[index].submitter);
          },
          [&](std::size_t index, const Statement& row) {
            found[asked[index]] = {row.as<JobId>(0), row.integer(1) == 0};
          });
  return found;
}

void LiveKeys::add(std::span<const JobRecord> jobs) {
  const auto insert = [&](JobId job, const LiveKey& key) {
    transaction().write(op::insert_live_key).post(job, key.submitter, key.user, key.name, job);
  };
  for (const JobRecord& job : jobs) {
    assert(job.unique_key.empty() || !job.submitter.empty());
    if (!job.unique_key.empty()) insert(job.id, LiveKey::unique_of(job));
    if (!job.sequence.empty()) insert(job.id, LiveKey::sequence_of(job));
  }
  note(jobs);
}

void LiveKeys::note(std::span<const JobRecord> jobs) {
  if (std::ranges::any_of(
          jobs, [](const JobRecord& job) { return !job.unique_key.empty() || !job.sequence.empty(); }))
    has_any_ = true;
}

bool LiveKeys::remove(JobIds jobs) {
  if (jobs.empty()) return false;
  if (!has_any_) has_any_ = transaction().read("SELECT 1 FROM live_key LIMIT 1").with().number().has_value();
  if (!*has_any_) return false;
  std::vector<std::pair<JobId, LiveKey>> rows;
  transaction().read(op::read_live_keys).each_of(jobs, [&](std::size_t index, const Statement& row) {
    rows.push_back(
        {jobs[index], {std::string{row.text(0)}, std::string{row.text(1)}, std::string{row.text(2)}}});
  });
  std::set<LiveKey> sequences;
  for (const auto& [job, key] : rows) {
    transaction().write(op::delete_live_key).post(job, key.submitter);
    if (key.submitter.empty()) sequences.insert(key);
  }
  bool has_woken = false;
  for (const auto& [key, first] : first_with_keys(transaction(), sequences)) {
    if (!first.holds) transaction().write(op::end_parking).post(first.job, parked_until);
    has_woken = has_woken || !first.holds;
  }
  return has_woken;
}

// A debounced job takes the key over from an older holder. A long transaction may deliver it after a newer
// one. It then gives way, unless the newer one is running, and so may have missed what that transaction
// changed.
LiveKeys::Rivals LiveKeys::claim_unique_keys(std::span<const JobRecord> jobs, Claims& running) {
  const std::set<LiveKey> keys = unique_keys_of(jobs);
  std::map<LiveKey, FirstWithKey> holders = first_with_keys(transaction(), keys);
  std::set<JobId> winners;
  Rivals rivals;
  for (const JobRecord& job : keys.empty() ? jobs.first(0) : jobs) {
    if (job.unique_key.empty()) continue;
    FirstWithKey& holder = holders[LiveKey::unique_of(job)];
    const bool is_outdated = holder.job > job.id && running.find(holder.job) == nullptr;
    if (holder.holds && (job.debounce == core::Duration::zero() || is_outdated)) {
      rivals.losers[job.id] = holder.job;
      continue;
    }
    if (holder.holds && winners.erase(holder.job) > 0) {
      rivals.losers[holder.job] = job.id;
    } else if (holder.holds) {
      rivals.replaced[holder.job] = job.id;
      transaction().write(op::delete_live_key).post(holder.job, job.submitter);
    }
    holder = {job.id, true};
    winners.insert(job.id);
  }
  for (const JobRecord& job : winners.empty() ? jobs.first(0) : jobs) {
    if (winners.contains(job.id)) transaction().write(op::take_live_key).post(job.id, job.submitter);
  }
  return rivals;
}

std::set<JobId> LiveKeys::replaced_among(std::span<const JobRecord> jobs) {
  std::map<LiveKey, FirstWithKey> holders = first_with_keys(transaction(), unique_keys_of(jobs));
  std::set<JobId> replaced;
  for (const JobRecord& job : jobs) {
    if (!job.unique_key.empty() && holders[LiveKey::unique_of(job)].job != job.id) replaced.insert(job.id);
  }
  return replaced;
}

std::set<JobId> LiveKeys::take_turns(std::span<const JobRecord* const> jobs) {
  std::set<LiveKey> keys;
  for (const JobRecord* job : jobs) keys.insert(LiveKey::sequence_of(*job));
  const std::map<LiveKey, FirstWithKey> firsts = first_with_keys(transaction(), keys);
  std::set<JobId> parked;
  for (const JobRecord* job : jobs) {
    const auto first = firsts.find(LiveKey::sequence_of(*job));
    if (first != firsts.end() && first->second.job != job->id) {
      parked.insert(job->id);
    } else if (first != firsts.end() && !first->second.holds) {
      transaction().write(op::take_live_key).post(job->id, std::string_view{""});
    }
  }
  return parked;
}

}  // namespace fairfeed::store

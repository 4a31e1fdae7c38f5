#include "store/arrivals.h"

#include <algorithm>

#include "job/codec.h"
#include "store/operations.h"

namespace fairfeed::store {
namespace {

constexpr std::size_t arrivals_in_a_slice = 512;

// Interleaves the lists without duplicates: the first id of each, then the second of each, and so on.
std::vector<JobId> in_turns(const std::vector<std::vector<JobId>>& lists, std::size_t longest) {
  std::vector<JobId> all;
  std::set<JobId> seen;
  for (std::size_t place = 0; place < longest; ++place) {
    for (const std::vector<JobId>& list : lists) {
      if (place < list.size() && seen.insert(list[place]).second) all.push_back(list[place]);
    }
  }
  return all;
}

}  // namespace

void Arrivals::forget() noexcept {
  must_look_ = true;
  snapshot_.clear();
  unread_.clear();
}

std::vector<JobRecord> Arrivals::take_some() {
  if (std::exchange(must_look_, false)) {
    Database& database = transaction().database();
    for (const std::int64_t id : database.driver().arrivals_since(database, snapshot_))
      unread_.push_back({id});
  }
  std::vector<Unread> asked;
  for (; !unread_.empty() && asked.size() < arrivals_in_a_slice / 2; unread_.pop_front())
    asked.push_back(unread_.front());
  const std::size_t each = arrivals_in_a_slice / std::max<std::size_t>(asked.size(), 1);
  std::vector<std::vector<JobId>> found(asked.size());
  transaction()
      .read(op::find_arrivals)
      .each_of(
          asked.size(),
          [&](std::size_t index) {
            return std::tuple{asked[index].transaction, asked[index].after, each};
          },
          [&](std::size_t index, const Statement& row) { found[index].push_back(row.as<JobId>(0)); });

  const std::vector<JobId> ids = in_turns(found, each);
  JobIds left = ids;
  std::vector<JobRecord> jobs = lookup_.take_slice(left);
  const std::set<JobId> taken{ids.begin(), ids.end() - std::ssize(left)};
  for (JobRecord& job : jobs) job.was.state = State::arriving;
  for (std::size_t index = 0; index < asked.size(); ++index) {
    const auto next = std::ranges::find_if(found[index], [&](JobId id) { return !taken.contains(id); });
    if (next == found[index].end() && found[index].size() < each) continue;
    next == found[index].begin() ? unread_.push_front(asked[index])
                                 : unread_.push_back({asked[index].transaction, *std::prev(next)});
  }
  std::ranges::sort(jobs, {}, &JobRecord::id);
  return jobs;
}

void Arrivals::amend(const JobRecord& job) {
  transaction()
      .write("UPDATE job SET labels = $1, details = $2 WHERE id = $3")
      .post(job::encode_labels(job.labels), job::encode_details(job), job.id);
}

}  // namespace fairfeed::store

#include "store/shared/arrivals.h"

#include <algorithm>

namespace fairfeed::store {
namespace {

constexpr std::size_t arrivals_in_a_slice = 512;

// The first of each list, then the second of each, and so on, with none twice.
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

void Arrivals::start_over() {
  must_look_ = true;
  snapshot_.clear();
  unread_.clear();
}

std::vector<JobRecord> Arrivals::take_some() {
  if (std::exchange(must_look_, false)) look();
  std::vector<Unread> asked;
  for (; !unread_.empty() && asked.size() < arrivals_in_a_slice / 2; unread_.pop_front())
    asked.push_back(unread_.front());
  const std::size_t each = arrivals_in_a_slice / std::max<std::size_t>(asked.size(), 1);
  std::vector<std::vector<JobId>> found(asked.size());
  write_.database()("SELECT job FROM arrival WHERE xid = ? AND job > ? ORDER BY job LIMIT ?")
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
  for (const JobId id : taken) write_("DELETE FROM arrival WHERE job = ?").post_one(id);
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
  write_("UPDATE job SET labels = ?, details = ? WHERE id = ?")
      .post(encode_labels(job.labels), encode_details(job), job.id);
}

// `later` skips through the index from one transaction to the next, and ends with a null, so there is always
// a row with the new snapshot. A SQLite queue has only the arrivals that were imported into it.
void Arrivals::look() {
  Statement& query = write_.database().brand() == Brand::sqlite
                         ? write_.database()("SELECT DISTINCT xid, ? FROM arrival")
                         : write_.database()(R"sql(
    WITH RECURSIVE later (xid, found) AS (
      SELECT pg_snapshot_xmax(?1::pg_snapshot)::text::bigint - 1, false
      UNION ALL SELECT (SELECT xid FROM arrival WHERE xid > later.xid ORDER BY xid LIMIT 1), true
                FROM later WHERE xid IS NOT NULL)
    SELECT xid, pg_current_snapshot()::text FROM (
      SELECT open::text::bigint AS xid FROM pg_snapshot_xip(?1::pg_snapshot) AS open
      WHERE pg_visible_in_snapshot(open, pg_current_snapshot())
      UNION ALL SELECT xid FROM later WHERE found) AS news)sql");
  const std::string before = snapshot_.empty() ? "1:1:" : snapshot_;
  query.with(before).each([&](const Statement& row) {
    if (!row.is_null(0)) unread_.push_back({row.integer(0)});
    snapshot_ = row.text(1);
  });
}

}  // namespace fairfeed::store

#include "store/maintenance.h"

#include <algorithm>
#include <cassert>

#include <fmt/core.h>

#include "store/accounting.h"
#include "store/ids.h"
#include "store/machines.h"
#include "store/operations.h"

namespace fairfeed::store {
namespace {

constexpr std::size_t rows_at_once = 256;

std::vector<JobId> ids_from(Statement& query) {
  std::vector<JobId> ids;
  query.each([&](const Statement& row) { ids.push_back(row.as<JobId>(0)); });
  return ids;
}

// The jobs that come after some that did not succeed.
struct Exposed {
  std::map<JobId, State> held;
  std::set<std::pair<JobId, JobId>> may_fail;  // a job, and one that it comes after however that ends
};

// A marked job may have rows although it is no longer held.
Exposed exposed_among(const Lookup& lookup, JobIds ended, const std::map<JobId, State>& states,
                      const std::vector<std::vector<JobId>>& dependents) {
  std::vector<JobId> of_failures;
  for (std::size_t index = 0; index < ended.size(); ++index) {
    if (states.at(ended[index]) > State::done)
      of_failures.insert(of_failures.end(), dependents[index].begin(), dependents[index].end());
  }
  Exposed exposed{lookup.states(of_failures), {}};
  std::erase_if(exposed.held,
                [](const auto& entry) { return entry.second != State::held || is_barrier(entry.first); });
  for (const JobRecord& job : lookup.jobs(of_failures)) {
    for (const JobId other : job.after_any) exposed.may_fail.emplace(job.id, other);
  }
  return exposed;
}

}  // namespace

void Maintenance::work() {
  if (uploads_.may_have_work() && dependencies_.may_have_marked()) marked_go_next_ = !marked_go_next_;
  if ((marked_go_next_ || !uploads_.may_have_work()) && dependencies_.update_marked()) {
    lifecycle_.release_soon();
  } else {
    uploads_.work(2 * rows_at_once);
  }
  if (casualties_.may_have_due()) revive_some();
  if (dependencies_.may_have_ended()) tell_dependents();
  if (barriers_.may_have_due()) {
    barriers_.work();
    lifecycle_.release_soon();
  }
  if (lifecycle_.next_release().value_or(WallTime::max()) <= lifecycle_.now()) lifecycle_.release_due();
  if (!old_streams_.empty()) regroup();
}

bool Maintenance::has_work() const {
  return !old_streams_.empty() || dependencies_.may_have_ended() || dependencies_.may_have_marked() ||
         barriers_.may_have_due() || casualties_.may_have_due() || uploads_.may_have_work() ||
         lifecycle_.next_release().value_or(WallTime::max()) <= lifecycle_.now();
}

// Unblocks or fails the jobs that wait for those in the table `ended`.
void Maintenance::tell_dependents() {
  const std::vector<JobId> ended =
      ids_from(transaction().read("SELECT job FROM ended ORDER BY job LIMIT $1").with(rows_at_once));
  if (ended.empty()) return dependencies_.note_all_told();
  const std::map<JobId, State> states = lookup_.states(ended);  // one may have been retried since
  const std::size_t each = rows_at_once / ended.size() + 1;
  std::vector<std::vector<JobId>> dependents(ended.size());
  transaction()
      .read(op::find_dependents)
      .each_of(
          ended.size(),
          [&](std::size_t index) {
            return std::tuple{ended[index], each};
          },
          [&](std::size_t index, const Statement& row) { dependents[index].push_back(row.as<JobId>(0)); });

  const Exposed exposed = exposed_among(lookup_, ended, states, dependents);
  std::map<JobId, std::int64_t> freed;
  std::map<JobId, JobId> doomed;  // each job that must fail, and the awaited job that is the cause
  for (std::size_t index = 0; index < ended.size(); ++index) {
    const State state = states.at(ended[index]);
    bool all_are_told = dependents[index].size() < each;
    for (const JobId job : dependents[index]) {
      if (!job::is_final(state) && !is_barrier(job)) continue;
      const bool frees = state == State::done || exposed.may_fail.contains({job, ended[index]});
      if (!frees && exposed.held.contains(job)) {
        doomed.emplace(job, ended[index]);
        all_are_told = false;
        continue;
      }
      transaction().write(op::delete_dependency).post(ended[index], job);
      if (frees || is_barrier(job)) ++freed[job];
    }
    if (!job::is_final(state) || all_are_told) transaction().write(op::forget_end).post(ended[index]);
  }
  for (const auto& [job, count] : freed) unblock(job, count);
  fail_some(doomed);
  lifecycle_.release_soon();
}

void Maintenance::unblock(JobId job, std::int64_t count) {
  is_barrier(job) ? barriers_.wake(job, count) : transaction().write(op::reduce_blockers).post(job, count);
}

void Maintenance::fail_some(const std::map<JobId, JobId>& doomed) {
  std::vector<JobId> ids;
  ids.reserve(doomed.size());
  for (const auto& [job, cause] : doomed) ids.push_back(job);
  JobIds left = ids;
  std::vector<JobRecord> jobs = lookup_.take_slice(left);
  lifecycle_.locate(jobs);
  lifecycle_.fail_with(jobs, doomed);
}

// A row that names a job which has not failed, as a salvage may leave, is dropped.
void Maintenance::revive_some() {
  std::vector<JobId> due = casualties_.find_due();
  const auto first_job = std::ranges::partition_point(due, is_barrier);
  std::for_each(due.begin(), first_job, [&](JobId barrier) { barriers_.reopen(barrier); });
  JobIds left{first_job, due.end()};
  std::vector<JobId> passed_over{first_job, due.end()};
  const std::vector<JobId> revived = ids_of(lifecycle_.retry(left, false).jobs);
  passed_over.resize(passed_over.size() - left.size());
  std::erase_if(passed_over, [&](JobId job) { return std::ranges::find(revived, job) != revived.end(); });
  casualties_.note_deletions(passed_over);
}

void Maintenance::begin_regrouping() {
  old_streams_.clear();
  transaction()
      .read("SELECT id FROM busy_stream WHERE coalesce(grouping, -1) != $1 ORDER BY id")
      .with(tables_.streams.grouping())
      .each([&](const Statement& row) {
        old_streams_.push_back({row.as<StreamId>(0), {}, 4});
      });
}

void Maintenance::regroup_jobs_of(const std::string& user) {
  for (StreamRecord& stream : lookup_.streams(tables_.streams.grouping(), user)) {
    tables_.streams.retire(stream.id, std::move(stream.keys));
    old_streams_.push_back({stream.id, {}, 4});
  }
  // The jobs that had no place under the old labels may have one now. No stream may be scanned twice at once.
  for (const StreamRecord& stream : lookup_.streams(Streams::never_fed, user)) {
    if (Streams::is_retired(stream.keys)) continue;
    std::erase_if(old_streams_, [&](const PageWanted& page) { return page.stream == stream.id; });
    old_streams_.push_back({stream.id, {}, 4});
  }
}

// A job that the policy cannot place may rejoin its old stream, but behind the scan, so it is not read again.
bool Maintenance::regroup() {
  std::vector<PageWanted> wanted;
  for (std::size_t rows = 0; rows < rows_at_once && !old_streams_.empty(); old_streams_.pop_front())
    rows += wanted.emplace_back(old_streams_.front()).limit;
  const std::vector<std::vector<feeder::Row>> pages = read_pages(transaction().database(), wanted);
  std::vector<JobId> ids;
  for (std::size_t index = 0; index < pages.size(); ++index) {
    const auto& [stream, from, limit] = wanted[index];
    for (const feeder::Row& row : pages[index]) ids.push_back(row.place.job);
    if (pages[index].size() == limit)
      old_streams_.push_back(
          {stream, pages[index].back().place.following(), std::min(2 * limit, rows_at_once)});
  }
  std::vector<JobRecord> jobs = lookup_.jobs(ids);
  lifecycle_.locate(jobs);
  lifecycle_.enqueue(jobs);
  return !old_streams_.empty();
}

std::vector<Maintenance::Old> Maintenance::find_old(WallTime ended_before, JobId& after) const {
  std::vector<Old> old;
  transaction()
      .read(R"sql(
    SELECT job, max(number), max(verdict) > 0 AND max(coalesce(ended_us, started_us + runtime_us, 0)) < $1
                             AND (SELECT 1 FROM ended WHERE ended.job = attempt.job) IS NULL
    FROM attempt WHERE job > $2 GROUP BY job ORDER BY job LIMIT $3)sql")
      .with(ended_before, std::exchange(after, {}), 4 * rows_at_once)
      .each([&](const Statement& row) {
        after = row.as<JobId>(0);
        if (row.as<bool>(2)) old.push_back({after, row.as<int>(1)});
      });
  return old;
}

// A stream must not be deleted before the feeder learns that it is empty. A job must not be deleted while
// marked jobs (see dependencies.h) may still need to learn how it ended.
bool Maintenance::may_delete() const {
  return !tables_.streams.has_news() && !dependencies_.may_have_marked();
}

bool Maintenance::delete_old(WallTime before, const Deleted& deleted) {
  assert(may_delete());
  JobId reached = jobs_cleared_to_;
  const std::vector<Old> old = find_old(before, reached);
  jobs_cleared_to_ = std::max(jobs_cleared_to_, reached);
  delete_jobs(old, deleted);
  barriers_.delete_old();
  return delete_old_events(before) || reached != JobId{} || delete_empty_streams() ||
         delete_old_machines(transaction(), before);
}

std::vector<JobId> Maintenance::delete_ended(JobIds ids, const Deleted& deleted) {
  if (dependencies_.may_have_marked()) return {};
  std::vector<Old> ended;
  transaction()
      .read(op::read_last_attempt_if_ended)
      .each_of(ids, [&](std::size_t index, const Statement& row) {
        ended.push_back({ids[index], row.as<int>(0)});
      });
  std::ranges::sort(ended, {}, &Old::job);
  return delete_jobs(ended, deleted);
}

// The jobs must be in the order of their ids.
std::vector<JobId> Maintenance::delete_jobs(std::span<const Old> ended, const Deleted& deleted) {
  if (ended.empty()) return {};
  note_last_job(transaction().begin(), last_job_id(transaction().database()));
  std::vector<JobId> ids(ended.size());
  std::ranges::transform(ended, ids.begin(), &Old::job);
  std::vector<JobRecord> jobs = lookup_.jobs(ids);
  const auto attempts_of = lookup_.attempts(ids);
  // A barrier would take a failure that had been deleted for a success.
  std::erase_if(jobs, [&](const JobRecord& job) {
    const bool stays =
        attempts_of.at(job.id).back().verdict != job::Verdict::done && barriers_.has_yet_to_see(job);
    if (stays) std::erase(ids, job.id);
    return stays;
  });
  add_to_daily_usage(transaction(), jobs, attempts_of);
  tables_.environments.release(jobs);
  casualties_.note_deletions(ids);
  for (const auto& [job, attempts] : ended) {
    if (!std::ranges::binary_search(ids, job)) continue;
    transaction().write(op::delete_attempts).post(job);
    transaction().write(op::delete_job).post(job);
    tables_.results.remove(job, attempts);
    deleted(job, attempts);
  }
  return ids;
}

bool Maintenance::delete_old_events(WallTime before) {
  const std::int64_t last = tables_.events.find_old(before);
  if (last == 0) return false;
  tables_.tallies.fold_up_to(last);
  tables_.events.delete_up_to(last);
  return true;
}

// The last stream stays, so that no id is given out twice.
bool Maintenance::delete_empty_streams() {
  const auto end = transaction()
                       .read(R"sql(
    SELECT max(id) FROM (SELECT id FROM stream WHERE id > $1 AND id < (SELECT max(id) FROM stream) ORDER BY id LIMIT $2) AS next)sql")
                       .with(streams_cleared_to_, 4 * rows_at_once)
                       .number();
  if (!end) {
    jobs_cleared_to_ = {};
    streams_cleared_to_ = {};
    return false;
  }
  tables_.streams.delete_empty(streams_cleared_to_, StreamId{*end});
  streams_cleared_to_ = StreamId{*end};
  return true;
}

}  // namespace fairfeed::store

#include "store/dependencies.h"

#include <algorithm>
#include <cassert>

#include <fmt/format.h>

#include "store/operations.h"
#include "text/display.h"

namespace fairfeed::store {
namespace {

constexpr JobId marker{0};  // a row that says that a job comes after job 0 marks that job
constexpr std::size_t most_written_at_once = 64;
constexpr std::size_t jobs_in_a_group = 128;
constexpr std::size_t awaited_in_a_slice = 256;  // each may cost a page

template <class Edges, class Member>
std::vector<JobId> distinct(const Edges& edges, Member member) {
  std::vector<JobId> ids;
  ids.reserve(edges.size());
  for (const auto& edge : edges) ids.push_back(edge.*member);
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

}  // namespace

std::int64_t Dependencies::add(JobId job, JobIds awaited, std::size_t comes_after) {
  if (awaited.empty()) return 0;
  has_any_ = true;
  if (comes_after > most_written_at_once) {
    mark(job);
    return static_cast<std::int64_t>(comes_after) + 1;
  }
  for (const JobId other : awaited) transaction().write(op::insert_dependency).post(other, job);
  return std::ssize(awaited);
}

void Dependencies::remove(JobId job, JobIds after) {
  if (after.size() > most_written_at_once) return mark(job);
  for (const JobId other : after) transaction().write(op::delete_dependency).post(other, job);
}

void Dependencies::watch(JobId job, JobId barrier) {
  assert(is_barrier(barrier));
  has_any_ = true;
  transaction().write(op::insert_dependency).post(job, barrier);
}

void Dependencies::mark(JobId job) {
  transaction().write(op::insert_dependency).post(marker, job);
  may_have_marked_ = true;
}

// In PostgreSQL an empty `dependency` may have millions of dead rows to scan, so `held` is checked first.
void Dependencies::note_ends(JobIds jobs) {
  if (jobs.empty()) return;
  if (!has_any_) {
    const auto finds = [&](const char* query) {
      return transaction().read(query).with().number().has_value();
    };
    has_any_ = (lookup_.has_held() || finds("SELECT 1 FROM barrier WHERE running > 0 LIMIT 1")) &&
               finds("SELECT 1 FROM dependency LIMIT 1");
    transaction().on_rollback([this] { has_any_.reset(); });
  }
  if (!*has_any_) return;
  for (const JobId job : jobs) transaction().write(op::note_end).post(job);
  may_have_ended_ = true;
}

// In a run, the message names the job by the id from its job file.
std::string Dependencies::failure_of(JobId job) const {
  if (is_barrier(job)) {
    std::string batch;
    transaction().read("SELECT batch FROM barrier WHERE id = $1").with(job).first([&](const Statement& row) {
      batch = row.text(0);
    });
    return fmt::format(
        "a job of the batch {}, which it comes after, did not succeed; retry that, or use a new batch",
        text::quote(batch));
  }
  const std::string name = tables_.mode == Mode::run ? lookup_.job(job).value().name : "";
  return fmt::format("job {}, which it comes after, did not succeed",
                     name.empty() ? std::to_string(static_cast<std::int64_t>(job)) : name);
}

void Dependencies::note_all_told() {
  may_have_ended_ = false;
  has_any_.reset();
}

void Dependencies::forget() noexcept {
  may_have_ended_ = true;
  has_any_.reset();
  may_have_marked_ = true;
  to_read_.clear();
  to_write_.clear();
  to_unmark_.clear();
}

bool Dependencies::update_marked() {
  if (may_have_marked_ && to_read_.empty() && to_unmark_.empty()) choose_group();
  if (!may_have_marked_) return false;
  may_have_ended_ = true;
  if (!to_read_.empty()) {
    read_some();
  } else if (!to_write_.empty()) {
    write_some();
  } else {
    unmark_some();
  }
  return true;
}

// Groups alternate between the oldest and the newest jobs, so a new job need not wait for a whole backlog.
void Dependencies::choose_group() {
  assert(to_write_.empty());
  newest_first_ = !newest_first_;
  transaction()
      .read(newest_first_ ? "SELECT job FROM dependency WHERE after = $1 ORDER BY job DESC LIMIT $2"
                          : "SELECT job FROM dependency WHERE after = $1 ORDER BY job LIMIT $2")
      .with(marker, jobs_in_a_group)
      .each([&](const Statement& row) { to_read_.push_back(row.as<JobId>(0)); });
  may_have_marked_ = !to_read_.empty();
}

void Dependencies::read_some() {
  const std::size_t count = std::min(to_read_.size(), jobs_in_a_group / 4);
  const std::vector<JobId> ids{to_read_.end() - static_cast<std::ptrdiff_t>(count), to_read_.end()};
  to_read_.resize(to_read_.size() - count);
  to_unmark_.insert(to_unmark_.end(), ids.begin(), ids.end());
  if (to_read_.empty() && to_unmark_.size() == 1) return;  // one job's rows need no sorting
  for (const JobRecord& job : lookup_.jobs(ids)) {
    for (const JobId other : job.after) to_write_.push_back({other, job.id});
  }
  if (to_read_.empty()) std::ranges::sort(to_write_);
}

void Dependencies::write_some() {
  std::vector<Edge> edges;
  for (std::size_t awaited = 0;
       !to_write_.empty() && edges.size() < weight_of_a_slice / 2 && awaited < awaited_in_a_slice;
       to_write_.pop_front()) {
    if (edges.empty() || edges.back().awaited != to_write_.front().awaited) ++awaited;
    edges.push_back(to_write_.front());
  }
  write(edges);
}

// Any job may have changed since `write_some`, so this writes the rows again before it removes the marks.
// Most rows are right already, so few pages change.
void Dependencies::unmark_some() {
  JobIds left = to_unmark_;
  std::vector<Edge> edges;
  for (const JobRecord& job : lookup_.take_slice(left)) {
    for (const JobId other : job.after) edges.push_back({other, job.id});
  }
  std::map<JobId, std::int64_t> blockers = write(edges);
  const auto end = to_unmark_.end() - std::ssize(left);
  for (const JobId job : JobIds{to_unmark_.begin(), end}) {
    transaction().write(op::set_blockers).post(job, blockers[job]);
    transaction().write(op::delete_dependency).post(marker, job);
  }
  to_unmark_.erase(to_unmark_.begin(), end);
}

// Inserts the edges that still block a held job, and deletes the others. Returns each job's blocker count.
std::map<JobId, std::int64_t> Dependencies::write(std::span<const Edge> edges) {
  const std::map<JobId, State> jobs = lookup_.states(distinct(edges, &Edge::job));
  const auto is_held = [&](JobId job) { return jobs.contains(job) && jobs.at(job) == State::held; };
  std::vector<Edge> wanted;
  std::vector<Edge> unwanted;
  for (const Edge& edge : edges) (is_held(edge.job) ? wanted : unwanted).push_back(edge);

  const std::map<JobId, State> awaited = lookup_.states(distinct(wanted, &Edge::awaited));
  std::map<JobId, std::int64_t> rows;
  for (const Edge& edge : wanted) {
    if (const auto state = awaited.find(edge.awaited);
        state == awaited.end() || state->second == State::done) {
      unwanted.push_back(edge);
    } else {
      transaction().write(op::insert_dependency).post(edge.awaited, edge.job);
      ++rows[edge.job];
    }
  }
  for (const Edge& edge : unwanted) transaction().write(op::delete_dependency).post(edge.awaited, edge.job);
  for (const auto& [job, state] : awaited) {
    if (state > State::done) transaction().write(op::note_end).post(job);
  }
  return rows;
}

}  // namespace fairfeed::store

#include "store/barriers.h"

#include <algorithm>
#include <cassert>

#include "store/operations.h"

namespace fairfeed::store {

JobId Barriers::find_or_make(const Barrier& like) {
  const std::optional<std::int64_t> open = transaction()
                                               .read(
                                                   "SELECT id FROM barrier WHERE batch = $1 AND bound = $2 "
                                                   "AND kind = $3 AND submitter = $4 AND state = 1")
                                               .with(like.batch, like.bound, like.kind, like.submitter)
                                               .number();
  if (open) return JobId{*open};
  const JobId id{transaction().read("SELECT min(id) FROM barrier").with().number().value_or(0) - 1};
  transaction()
      .write("INSERT INTO barrier VALUES ($1, $2, $3, $4, $5, 1, 0, 0, 4, 0)")
      .run(id, like.kind, like.submitter, like.batch, like.bound);
  return id;
}

std::optional<Barrier> Barriers::find(JobId id) const {
  std::optional<Barrier> found;
  transaction()
      .read("SELECT kind, submitter, batch, bound, passed, worst, running FROM barrier WHERE id = $1")
      .with(id)
      .first([&](const Statement& row) {
        found = {row.as<Barrier::Kind>(0),
                 std::string{row.text(1)},
                 std::string{row.text(2)},
                 row.integer(3),
                 id,
                 row.as<JobId>(4),
                 row.as<State>(5),
                 row.integer(6)};
      });
  return found;
}

// If many jobs of others hide the submitter's, any later job will do, since the barrier passes over those.
std::optional<JobId> Barriers::last_of(const Barrier& like, JobId before) const {
  constexpr std::size_t most_read = 512;
  std::vector<JobId> ids;
  std::optional<JobId> own;
  transaction()
      .read("SELECT id, submitter FROM job WHERE batch = $1 AND id < $2 ORDER BY id DESC LIMIT $3")
      .with(like.batch, before, most_read)
      .each([&](const Statement& row) {
        ids.push_back(row.as<JobId>(0));
        if (!own && row.text(1) == like.submitter) own = ids.back();
      });
  return own || ids.size() < most_read ? own : ids.back();
}

bool Barriers::has_yet_to_see(const JobRecord& job) const {
  return !job.batch.empty() && transaction()
                                   .read(
                                       "SELECT 1 FROM barrier WHERE batch = $1 AND bound >= $2 AND passed < "
                                       "$2 AND kind < 2 AND state = 1 LIMIT 1")
                                   .with(job.batch, job.id)
                                   .number();
}

void Barriers::wake(JobId id, std::int64_t ends) {
  transaction()
      .write(R"sql(
    UPDATE barrier SET is_due = 1, running = CASE WHEN running > $2 THEN running - $2 ELSE 0 END
    WHERE id = $1 AND state = 1)sql")
      .run(id, ends);
  may_have_due_ = true;
}

void Barriers::reopen(JobId id) {
  transaction().write("UPDATE barrier SET state = 1, is_due = 1 WHERE id = $1").run(id);
  casualties_.note_retries({&id, 1});
  may_have_due_ = true;
}

void Barriers::work() {
  std::vector<JobId> due;
  transaction()
      .read("SELECT id FROM barrier WHERE is_due = 1 ORDER BY id DESC LIMIT 8")
      .with()
      .each([&](const Statement& row) { due.push_back(row.as<JobId>(0)); });
  may_have_due_ = !due.empty();
  for (const JobId id : due) {
    Barrier barrier = find(id).value();
    const bool has_more =
        barrier.kind == Barrier::Kind::limit ? let_jobs_through(barrier) : pass_ended_jobs(barrier);
    transaction()
        .write("UPDATE barrier SET is_due = $2, passed = $3, worst = $4, running = $5 WHERE id = $1")
        .run(id, has_more, barrier.passed, barrier.worst, barrier.running);
  }
}

// Jobs that the barrier does not await are given as done. Those are others' jobs, and staged ones, which
// belong to some other upload that may never be committed.
std::map<JobId, State> Barriers::next_jobs(const Barrier& barrier, std::size_t most) const {
  std::vector<JobId> ids;
  std::vector<JobId> of_others;
  transaction()
      .read("SELECT id, submitter FROM job WHERE batch = $1 AND id > $2 AND id <= $3 ORDER BY id LIMIT $4")
      .with(barrier.batch, barrier.passed, barrier.bound, most)
      .each([&](const Statement& row) {
        (row.text(1) == barrier.submitter ? ids : of_others).push_back(row.as<JobId>(0));
      });
  std::map<JobId, State> states = lookup_.states(ids);
  for (const JobId id : ids) {
    if (states.at(id) == State::staged) states[id] = State::done;
  }
  for (const JobId id : of_others) states[id] = State::done;
  return states;
}

Unfinished Barriers::count_unfinished(const Barrier& barrier, std::size_t reach) const {
  const std::map<JobId, State> jobs = next_jobs(barrier, reach);
  return {std::ranges::count_if(jobs, [](const auto& entry) { return !job::is_final(entry.second); }),
          jobs.size() == reach && jobs.rbegin()->first < JobId{barrier.bound}};
}

// The first page is short, since usually only one more job has ended.
bool Barriers::pass_ended_jobs(Barrier& barrier) {
  for (const std::size_t page : {8U, 512U}) {
    const std::map<JobId, State> jobs = next_jobs(barrier, page);
    for (const auto& [id, state] : jobs) {
      if (!job::is_final(state)) {
        dependencies_.watch(id, barrier.id);
        return false;
      }
      if (state != State::done && barrier.kind == Barrier::Kind::all_succeed) {
        casualties_.add({barrier.id, id});
        end(barrier, State::failed);
        return false;
      }
      if (state != State::done && barrier.worst != State::failed) barrier.worst = state;
      barrier.passed = id;
    }
    if (jobs.size() < page) {
      end(barrier, State::done);
      return false;
    }
  }
  return true;
}

bool Barriers::let_jobs_through(Barrier& barrier) {
  constexpr std::int64_t at_once = 256;
  const std::int64_t room = std::min(barrier.bound - barrier.running, at_once);
  if (room <= 0) return false;
  std::vector<JobId> jobs;
  transaction()
      .read(op::find_dependents)
      .each_of(
          1,
          [&](std::size_t /*index*/) {
            return std::tuple{barrier.id, room};
          },
          [&](std::size_t /*index*/, const Statement& row) { jobs.push_back(row.as<JobId>(0)); });
  for (const JobId job : jobs) transaction().write(op::delete_dependency).post(barrier.id, job);
  for (const JobId job : jobs) transaction().write(op::reduce_blockers).post(job, 1);
  for (const JobId job : jobs) dependencies_.watch(job, barrier.id);
  barrier.running += std::ssize(jobs);
  assert(barrier.running <= barrier.bound);
  return std::ssize(jobs) == at_once;
}

void Barriers::end(const Barrier& barrier, State state) {
  transaction().write("UPDATE barrier SET state = $2 WHERE id = $1").run(barrier.id, state);
  dependencies_.note_ends({&barrier.id, 1});
}

// The newest barrier stays, so that no id is given out twice.
void Barriers::delete_old() {
  std::vector<JobId> old;
  transaction()
      .read(R"sql(
    SELECT id, NOT EXISTS (SELECT 1 FROM job WHERE job.batch = barrier.batch AND (kind = 2 OR job.id <= bound))
               AND NOT EXISTS (SELECT 1 FROM dependency WHERE after = barrier.id)
               AND NOT EXISTS (SELECT 1 FROM ended WHERE ended.job = barrier.id)
    FROM barrier WHERE id < $1 AND id > (SELECT min(id) FROM barrier) ORDER BY id DESC LIMIT 256)sql")
      .with(std::exchange(cleared_to_, {}))
      .each([&](const Statement& row) {
        cleared_to_ = row.as<JobId>(0);
        if (row.as<bool>(1)) old.push_back(cleared_to_);
      });
  for (const JobId id : old) transaction().write("DELETE FROM barrier WHERE id = $1").post(id);
  casualties_.note_deletions(old);
}

}  // namespace fairfeed::store

#include "store/lookup.h"

#include <algorithm>
#include <array>

#include "job/codec.h"
#include "store/deferred_writes.h"
#include "store/lines.h"
#include "store/live_keys.h"
#include "store/operations.h"
#include "text/utf8.h"

namespace fairfeed::store {
namespace {

WallTime time_in(const Statement& row, int column) { return WallTime{row.as<core::Duration>(column)}; }

std::optional<WallTime> time_or_null(const Statement& row, int column) {
  return row.is_null(column) ? std::nullopt : std::optional{time_in(row, column)};
}

// The row's columns are id, user, batch and submitter.
bool passes(const Statement& row, const Filter& filter) {
  return (filter.user.empty() || row.text(1) == filter.user) &&
         (filter.batch.empty() || row.text(2) == filter.batch) &&
         (filter.visible_to.empty() || row.text(1) == filter.visible_to || row.text(3) == filter.visible_to);
}

Scan scan_with(Statement& query, const Filter& filter, JobId from, std::size_t reach) {
  Scan found;
  std::size_t seen = 0;
  query.with(filter.batch.empty() ? filter.user : filter.batch, from, reach).each([&](const Statement& row) {
    if (passes(row, filter)) found.jobs.push_back(row.as<JobId>(0));
    if (++seen == reach) found.next = row.as<JobId>(0);
  });
  return found;
}

JobRecord job_in(const Statement& row, JobId id) {
  JobRecord job;
  job.user = row.text(0);
  job.submitter = row.text(1);
  job.command = row.text(2);
  job.key = row.text(3);
  job.batch = row.text(4);
  job.priority = row.integer(5);
  job.timeout = row.as<core::Duration>(6);
  job.retries = row.as<int>(7);
  job.labels = job::decode_labels(row.text(8));
  job.decimal_comma = row.text(13) == ",";
  job::decode_details(row.text(9), job);
  job.id = id;
  job.stream = row.as<StreamId>(10);
  job.sort = row.integer(11);
  job.submitted = time_in(row, 12);
  job.name = row.text(14);
  job.origin = {row.integer(15), row.integer(16), row.integer(17)};
  return job;
}

}  // namespace

void Lookup::read_jobs(JobIds ids, const std::function<void(std::size_t, const Statement&)>& visit) const {
  transaction_.read(op::read_job).each_of(ids, visit);
}

std::vector<JobRecord> Lookup::jobs(JobIds ids) const {
  std::vector<JobRecord> all;
  all.reserve(ids.size());
  read_jobs(ids, [&](std::size_t index, const Statement& row) { all.push_back(job_in(row, ids[index])); });
  return all;
}

// The first query is for only a few jobs, because heavy jobs may fill the slice by themselves.
std::vector<JobRecord> Lookup::take_slice(JobIds& ids) const {
  std::vector<JobRecord> slice;
  std::size_t weight = 0;
  for (std::size_t count = 8; !ids.empty() && weight < weight_of_a_slice; count *= 12) {
    std::size_t taken = std::min(count, ids.size());
    read_jobs(ids.first(taken), [&](std::size_t index, const Statement& row) {
      if (weight >= weight_of_a_slice) return;
      weight += weight_of(slice.emplace_back(job_in(row, ids[index])));
      if (weight >= weight_of_a_slice) taken = index + 1;
    });
    ids = ids.subspan(taken);
  }
  return slice;
}

std::optional<JobRecord> Lookup::job(JobId id) const {
  std::vector<JobRecord> found = jobs({&id, 1});
  return found.empty() ? std::nullopt : std::optional{std::move(found[0])};
}

std::optional<JobId> Lookup::job_named(const std::string& name) const {
  const std::optional<std::int64_t> id =
      transaction_.read("SELECT id FROM job WHERE name = $1").with(name).number();
  return id ? std::optional{JobId{*id}} : std::nullopt;
}

std::vector<JobId> Lookup::matching(JobIds ids, const Filter& filter) const {
  std::vector<JobId> found;
  transaction_.read(op::read_owner).each_of(ids, [&](std::size_t index, const Statement& row) {
    if (passes(row, filter)) found.push_back(ids[index]);
  });
  return found;
}

std::map<std::pair<std::string, std::string>, Keyed> Lookup::with_keys_of(
    std::span<const JobRecord> jobs) const {
  std::vector<const JobRecord*> keyed;
  for (const JobRecord& job : jobs) {
    if (!job.key.empty()) keyed.push_back(&job);
  }
  std::map<std::pair<std::string, std::string>, Keyed> found;
  transaction_.read(op::find_job_by_key)
      .each_of(
          keyed.size(), [&](std::size_t index) { return std::tie(keyed[index]->key, keyed[index]->user); },
          [&](std::size_t index, const Statement& row) {
            found[{keyed[index]->user, keyed[index]->key}] = {row.as<JobId>(0), std::string{row.text(1)}};
          });
  return found;
}

std::map<JobId, State> Lookup::states(JobIds ids) const {
  std::map<JobId, State> found;
  const auto read = [&] {
    transaction_.read(op::read_state).each_of(ids, [&](std::size_t index, const Statement& row) {
      found[ids[index]] = row.as<State>(0);
    });
  };
  deferred_ != nullptr ? deferred_->read_states(found, read) : read();
  for (auto& [id, state] : found) {
    if (state == State::queued && claims_.find(id) != nullptr) state = State::running;
  }
  std::vector<JobId> barriers;
  std::ranges::copy_if(ids, std::back_inserter(barriers), is_barrier);
  if (barriers.empty()) return found;
  transaction_.read(op::read_barrier_state).each_of(barriers, [&](std::size_t index, const Statement& row) {
    found[barriers[index]] = row.as<State>(0);
  });
  return found;
}

std::map<JobId, std::vector<AttemptRecord>> Lookup::attempts(JobIds ids) const {
  std::map<JobId, std::vector<AttemptRecord>> all;
  transaction_.read(op::read_attempts).each_of(ids, [&](std::size_t index, const Statement& row) {
    job::Outcome outcome{ids[index],     row.as<int>(0),          row.as<job::Ending>(2),
                         row.as<int>(3), time_or_null(row, 4),    row.as<core::Duration>(5),
                         false,          std::string{row.text(6)}};
    if (!row.is_null(8)) outcome.used = {row.as<core::Duration>(8), row.integer(9)};
    all[ids[index]].push_back({std::move(outcome), row.as<job::Verdict>(1), time_or_null(row, 7)});
  });
  return all;
}

std::optional<JobId> Lookup::first_in_sequence(const job::Spec& job) const {
  const std::map<LiveKey, FirstWithKey> found = first_with_keys(transaction_, {LiveKey::sequence_of(job)});
  return found.empty() ? std::nullopt : std::optional{found.begin()->second.job};
}

JobId Lookup::newest_job() const {
  return JobId{transaction_.read("SELECT max(id) FROM job").with().number().value_or(0)};
}

bool Lookup::has_held() const {
  return transaction_.read("SELECT 1 FROM held LIMIT 1").with().number().has_value();
}

std::vector<JobId> Lookup::first_held(std::int64_t most) const {
  std::vector<JobId> ids;
  transaction_.read("SELECT job FROM held ORDER BY job LIMIT $1").with(most).each([&](const Statement& row) {
    ids.push_back(row.as<JobId>(0));
  });
  return ids;
}

std::optional<Hold> Lookup::hold(JobId id) const {
  std::optional<Hold> found;
  transaction_.read("SELECT until_us, blockers, attempts, failures, losses FROM held WHERE job = $1")
      .with(id)
      .first([&](const Statement& row) {
        found = {time_in(row, 0), row.integer(1), tries_in(row, 2)};
      });
  return found;
}

std::map<std::string, Running> Lookup::running(const Watch& watch) const {
  std::map<std::string, Running> all;
  const std::vector<Claim> claims = claims_.all();
  transaction_.read(op::read_owner)
      .each_of(
          claims.size(), [&](std::size_t index) { return std::tie(claims[index].job); },
          [&](std::size_t index, const Statement& row) {
            Running& running = all[std::string{row.text(1)}];
            ++running.jobs;
            running.so_far += watch.known_runtime(claims[index]);
          });
  return all;
}

Scan Lookup::scan(const Filter& filter, JobId after, std::size_t reach) const {
  Statement* query = &transaction_.read(
      R"(SELECT id, "user", batch, submitter FROM job WHERE id > $2 ORDER BY id LIMIT $3)");
  if (!filter.batch.empty()) {
    query = &transaction_.read(
        R"(SELECT id, "user", batch, submitter FROM job WHERE batch = $1 AND id > $2 ORDER BY id LIMIT $3)");
  } else if (!filter.user.empty()) {
    query = &transaction_.read(
        R"(SELECT id, "user", batch, submitter FROM job WHERE "user" = $1 AND id > $2 ORDER BY id LIMIT $3)");
  }
  return scan_with(*query, filter, after, reach);
}

Scan Lookup::scan_back(const Filter& filter, JobId before, std::size_t reach) const {
  const char* query =
      R"(SELECT id, "user", batch, submitter FROM job WHERE id < $2 ORDER BY id DESC LIMIT $3)";
  if (!filter.batch.empty()) {
    query =
        R"(SELECT id, "user", batch, submitter FROM job WHERE batch = $1 AND id < $2 ORDER BY id DESC LIMIT $3)";
  } else if (!filter.user.empty()) {
    query =
        R"(SELECT id, "user", batch, submitter FROM job WHERE "user" = $1 AND id < $2 ORDER BY id DESC LIMIT $3)";
  }
  return scan_with(transaction_.read(query), filter, before, reach);
}

// A job's last attempt holds its verdict, and is the first of its rows in this order.
Scan Lookup::scan_back_ended(State state, JobId before, std::size_t reach) const {
  const std::int64_t verdict = static_cast<int>(state) - static_cast<int>(State::running);
  Scan found;
  std::size_t seen = 0;
  JobId last{};
  transaction_.read("SELECT job, verdict FROM attempt WHERE job < $1 ORDER BY job DESC, number DESC LIMIT $2")
      .with(before, reach)
      .each([&](const Statement& row) {
        if (std::exchange(last, row.as<JobId>(0)) != row.as<JobId>(0) && row.integer(1) == verdict)
          found.jobs.push_back(last);
        if (++seen == reach) found.next = last;
      });
  return found;
}

std::vector<JobId> Lookup::latest_failures(std::size_t reach) const {
  std::vector<JobId> found;
  std::set<JobId> seen;
  transaction_
      .read(
          "SELECT job FROM attempt WHERE verdict = 2 AND ended_us IS NOT NULL ORDER BY ended_us DESC LIMIT "
          "$1")
      .with(reach)
      .each([&](const Statement& row) {
        if (seen.insert(row.as<JobId>(0)).second) found.push_back(row.as<JobId>(0));
      });
  return found;
}

std::vector<JobId> Lookup::mentioning(JobIds ids, std::string_view part) const {
  std::vector<JobId> found;
  transaction_.read(op::read_searched_texts).each_of(ids, [&](std::size_t index, const Statement& row) {
    const auto has_it = [&](int column) { return text::mentions(row.text(column), part); };
    if (std::ranges::any_of(std::array{0, 1, 2, 3}, has_it)) found.push_back(ids[index]);
  });
  return found;
}

// In each stream, this skips from the first job of one priority to the first job of the next.
std::map<std::string, JobRecord> Lookup::oldest_waiting(std::span<const std::string> users) const {
  struct Probe {
    std::size_t user;
    StreamId stream;
    std::int64_t rank;
  };
  std::vector<Probe> probes;
  transaction_.read(op::find_busy_streams).each_of(users, [&](std::size_t user, const Statement& row) {
    probes.push_back({user, row.as<StreamId>(0), INT64_MIN});
  });
  std::vector<JobId> oldest(users.size(), JobId{INT64_MAX});
  for (int round = 0; round < 16 && !probes.empty(); ++round) {
    const std::vector<Probe> asked = std::exchange(probes, {});
    transaction_.read(op::find_next_priority)
        .each_of(
            asked.size(), [&](std::size_t index) { return std::tie(asked[index].stream, asked[index].rank); },
            [&](std::size_t index, const Statement& row) {
              const Probe& next =
                  probes.emplace_back(Probe{asked[index].user, asked[index].stream, row.integer(0)});
              oldest[next.user] = std::min(oldest[next.user], row.as<JobId>(1));
            });
  }
  std::map<std::string, JobRecord> found;
  for (const JobRecord& job : jobs(oldest)) found[job.user] = job;
  return found;
}

std::map<std::string, std::int64_t> Lookup::count_by_user(JobIds ids) const {
  std::map<std::string, std::int64_t> counts;
  transaction_.read(op::read_owner).each_of(ids, [&](std::size_t /*job*/, const Statement& row) {
    ++counts[std::string{row.text(1)}];
  });
  return counts;
}

std::optional<std::int64_t> Lookup::top_priority(JobIds ids) const {
  std::optional<std::int64_t> top;
  std::set<std::string> distinct;
  transaction_.read(op::read_owner).each_of(ids, [&](std::size_t /*job*/, const Statement& row) {
    distinct.emplace(row.text(1));
    top = std::max(top.value_or(INT64_MIN), row.integer(4));
  });
  const std::vector<std::string> users{distinct.begin(), distinct.end()};
  transaction_
      .read(
          R"(SELECT (SELECT -rank FROM waiting WHERE stream = id ORDER BY rank LIMIT 1) FROM stream WHERE "user" = $1)")
      .each_of(users, [&](std::size_t /*user*/, const Statement& row) {
        if (!row.is_null(0)) top = std::max(top.value_or(INT64_MIN), row.integer(0));
      });
  return top;
}

std::vector<StreamRecord> Lookup::streams(std::int64_t grouping, const std::string& user,
                                          std::int64_t limit) const {
  std::vector<StreamRecord> all;
  Statement& query =
      user.empty()
          ? transaction_.read(
                R"(SELECT id, "user", keys, need FROM busy_stream WHERE grouping = $2 LIMIT $3)")
          : transaction_.read(
                R"(SELECT id, "user", keys, need FROM busy_stream WHERE "user" = $1 AND grouping = $2 LIMIT $3)");
  query.with(user, grouping, limit).each([&](const Statement& row) {
    all.push_back({row.as<StreamId>(0), std::string{row.text(1)}, decode_keys(row.text(2)),
                   job::decode_resources(row.text(3))});
  });
  return all;
}

std::vector<std::vector<feeder::Row>> Lookup::pages(std::span<const feeder::PageWanted> wanted) const {
  return read_pages(transaction_.database(), wanted);
}

std::set<std::string> Lookup::needed_resources() const {
  std::set<std::string> names;
  transaction_.read("SELECT DISTINCT need FROM live_stream WHERE need IS NOT NULL")
      .with()
      .each([&](const Statement& row) {
        for (const auto& [name, amount] : job::decode_resources(row.text(0))) names.insert(name);
      });
  return names;
}

std::int64_t Lookup::ahead_in_stream(const JobRecord& job, std::int64_t most) const {
  return transaction_
      .read(R"sql(
    SELECT count(*) FROM (SELECT 1 FROM waiting WHERE stream = $1 AND (rank, sort, job) < ($2, $3, $4) LIMIT $5) AS ahead)sql")
      .with(job.stream, -job.priority, job.sort, job.id, most)
      .number()
      .value_or(0);
}

std::int64_t Lookup::count_in_stream(StreamId stream, std::int64_t most) const {
  return transaction_.read("SELECT count(*) FROM (SELECT 1 FROM waiting WHERE stream = $1 LIMIT $2) AS part")
      .with(stream, most)
      .number()
      .value_or(0);
}

}  // namespace fairfeed::store

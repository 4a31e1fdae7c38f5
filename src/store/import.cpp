#include "store/import.h"

#include <fmt/format.h>

#include "job/codec.h"
#include "store/operations.h"
#include "text/display.h"

namespace fairfeed::store {
namespace {

constexpr std::size_t jobs_at_once = 512;

// A job with no id of its own is shown by its number, or as job-N if another job has that number as its id.
constexpr const char* give_aliases = R"sql(
  UPDATE job SET alias = 'job-' || id WHERE name IS NULL AND alias IS NULL
    AND id IN (SELECT CASE WHEN ltrim(name, '0123456789') = '' AND length(name) < 19 THEN CAST(name AS BIGINT) END
               FROM job WHERE name >= '1' AND name < ':'))sql";

}  // namespace

std::string_view value_in(const job::Spec& job, std::string_view column) {
  const auto found = std::ranges::find(job.labels, column, &job::Labels::value_type::first);
  return found == job.labels.end() ? std::string_view{} : found->second;
}

Import::Import(Store& store, Options options)
    : store_(store),
      options_(std::move(options)),
      submission_(store.transaction.begin().integer("SELECT max(id) FROM submission") + 1),
      last_earlier_job_(JobId{store.transaction.database().integer("SELECT max(id) FROM job")}) {
  if (!options_.resumes || last_earlier_job_ == JobId{}) return;
  earlier_.emplace(store.transaction.database(), static_cast<std::int64_t>(last_earlier_job_));
  totals_.unlisted = store.transaction.database().integer("SELECT count(*) FROM job");
}

// The jobs are numbered in the order of their rows, with no gaps, in either database.
void Import::add(job::Spec job, Row row) {
  const std::size_t longest = store_.transaction.database().driver().longest_name();
  if (std::max({job.name.size(), job.user.size(), job.batch.size()}) > longest)
    return options_.refuse(
        row, fmt::format("in PostgreSQL an id, a user or a batch has at most {} bytes; shorten it", longest));
  std::optional<Placement> placement = place(job, [&] { return row; });
  if (!placement) return;
  std::ranges::sort(job.labels);
  if (const std::string_view time = value_in(job, "at"); !time.empty()) {
    job.at = job::parse_start_time(time, store_.lifecycle.now());
    if (!job.at) options_.pass_over(row, "at", time);
  }

  JobRecord record{std::move(job)};
  record.origin = {submission_, file_of(record, row), row.line};
  if (const std::optional<JobId> known =
          earlier_ ? earlier_->match({record.name, record.user, record.command}) : std::nullopt) {
    record.id = *known;
    ++totals_.known;
    --totals_.unlisted;
  } else if (is_name_free(record, row)) {
    record.id = JobId{static_cast<std::int64_t>(last_earlier_job_) + ++totals_.added};
  } else {
    return;
  }
  if (!record.name.empty()) pending_names_[record.name] = pending_.size();
  pending_.push_back(std::move(record));
  placements_.push_back(std::move(placement));
  if (pending_.size() == jobs_at_once) store_pending();
}

Imported Import::finish() {
  store_pending();
  earlier_.reset();
  Database& database = store_.transaction.begin();
  if (totals_.added > 0) database.execute(give_aliases);
  regroup();
  link_dependents();
  if (totals_.added > 0) database("INSERT INTO submission VALUES ($1, $2)").run(submission_, job::wall_now());
  database.driver().skip_stored_ids(database);
  return totals_;
}

std::optional<Placement> Import::place(const job::Spec& job, const std::function<Row()>& row) const try {
  return options_.place(job);
} catch (const std::invalid_argument& error) {
  options_.refuse(row(), error.what());
  return std::nullopt;
}

bool Import::is_name_free(const JobRecord& job, Row row) {
  if (job.name.empty()) return true;
  std::optional<JobRecord> first;
  if (const auto pending = pending_names_.find(job.name); pending != pending_names_.end()) {
    first = pending_[pending->second];
  } else if (const std::optional<JobId> stored = store_.lookup.job_named(job.name)) {
    first = store_.lookup.job(*stored);
  }
  if (!first) return true;
  if (first->origin.submission == submission_ || (earlier_ && earlier_->matched(first->id))) {
    const Row other = row_of(*first);
    options_.refuse(row, fmt::format("duplicate id {}, first used at {}:{}; give each job its own",
                                     text::quote(job.name), text::printable(other.file), other.line));
  } else {
    options_.refuse(
        row,
        fmt::format("the queue has another job with the id {}; give this one a new id, or use a new queue",
                    text::quote(job.name)));
  }
  return false;
}

// Streams are made in the order of the rows, which decides ties among users. A job that comes after others is
// admitted only at the end, since those may be in later rows.
void Import::store_pending() {
  store_.streams.assign(pending_, placements_);
  const auto known = std::stable_partition(pending_.begin(), pending_.end(),
                                           [&](const JobRecord& job) { return job.id > last_earlier_job_; });
  const std::span fresh{pending_.begin(), known};
  store_.lifecycle.insert(fresh);
  const auto dependents = std::stable_partition(
      fresh.begin(), fresh.end(), [](const JobRecord& job) { return value_in(job, "after").empty(); });
  for (const JobRecord& job : std::span{dependents, fresh.end()}) dependents_.push_back(job.id);
  store_.lifecycle.admit({fresh.begin(), dependents}, Lifecycle::Streams::assigned);
  update_known({known, pending_.end()});
  pending_.clear();
  placements_.clear();
  pending_names_.clear();
}

// Updates jobs that were already stored. An unchanged relative `at` counts from the run that first read it.
void Import::update_known(std::span<JobRecord> jobs) {
  const std::vector<JobId> ids = ids_of(jobs);
  std::vector<JobRecord> stored = store_.lookup.jobs(ids);
  const std::map<JobId, State> states = store_.lookup.states(ids);
  std::vector<JobRecord> moved;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    JobRecord& job = jobs[index];
    JobRecord& old = stored.at(index);
    const bool has_ended = job::is_final(states.at(job.id));
    job.after = old.after;
    if (old.at && value_in(job, "at") == value_in(old, "at")) job.at = old.at;
    if (!has_ended && !(value_in(job, "after").empty() && old.after.empty())) dependents_.push_back(job.id);

    const bool is_edited = static_cast<const job::Spec&>(job) != old;
    const bool moves = !has_ended && (is_edited || job.stream != old.stream);
    if (moves) store_.lifecycle.locate({&old, 1});
    if (moves || is_edited || job.origin.file != old.origin.file || job.origin.line != old.origin.line)
      rewrite(job);
    if (!moves) continue;
    job.was = std::move(old.was);
    job.tries = old.tries;
    moved.push_back(std::move(job));
  }
  store_.lifecycle.admit(moved, Lifecycle::Streams::assigned);
}

void Import::rewrite(const JobRecord& job) {
  store_.transaction
      .write(R"sql(
    UPDATE job SET (timeout_us, retries, priority, stream, sort, file, line, batch, labels, details, cost, estimate_us)
                 = ($2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) WHERE id = $1)sql")
      .post(job.id, job.timeout, job.retries, job.priority, job.stream, job.sort, job.origin.file,
            job.origin.line, unless_empty(job.batch), unless_empty(job::encode_labels(job.labels)),
            unless_empty(job::encode_details(job)), job.cost.millionths(), job.outlook.estimate);
}

// Moves the unfinished jobs that are still in an earlier grouping's streams to new streams, oldest first.
void Import::regroup() {
  Transaction& transaction = store_.transaction;
  const std::int64_t grouping = store_.streams.grouping();
  if (!transaction.read("SELECT 1 FROM live_stream WHERE coalesce(grouping, -1) != $1 LIMIT 1")
           .with(grouping)
           .number())
    return;
  for (std::vector<JobId> ids{JobId{}}; !ids.empty();) {
    const JobId after = std::exchange(ids, {}).back();
    transaction
        .read(R"sql(
      SELECT id FROM job WHERE id > $1 AND id <= $2
        AND coalesce((SELECT grouping FROM stream WHERE stream.id = job.stream), -1) != $3
        AND (SELECT 1 FROM attempt WHERE attempt.job = job.id AND verdict > 0 LIMIT 1) IS NULL
      ORDER BY id LIMIT $4)sql")
        .with(after, last_earlier_job_, grouping, jobs_at_once)
        .each([&](const Statement& row) { ids.push_back(row.as<JobId>(0)); });
    std::vector<JobRecord> jobs = store_.lookup.jobs(ids);
    std::erase_if(jobs, [&](const JobRecord& job) { return !place(job, [&] { return row_of(job); }); });
    store_.lifecycle.locate(jobs);
    store_.lifecycle.admit(jobs);
  }
}

std::int64_t Import::file_of(const job::Spec& job, Row row) {
  if (file_ == 0 || row.file != file_names_.at(file_)) {
    file_ = store_.transaction
                .write(R"sql(
      INSERT INTO file (name, decimal_mark) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET decimal_mark = $2 RETURNING id)sql")
                .with(Bytes{row.file}, job.decimal_comma ? "," : ".")
                .number()
                .value();
    file_names_[file_] = row.file;
  }
  return file_;
}

Import::Row Import::row_of(const JobRecord& job) {
  const auto [name, is_new] = file_names_.try_emplace(job.origin.file);
  if (is_new)
    store_.transaction.read("SELECT name FROM file WHERE id = $1")
        .with(job.origin.file)
        .first([&, &text = name->second](const Statement& row) { text = row.text(0); });
  return {name->second, job.origin.line};
}

}  // namespace fairfeed::store

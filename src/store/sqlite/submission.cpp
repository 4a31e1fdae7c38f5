#include "store/sqlite/submission.h"

#include <algorithm>

#include <fmt/core.h>

#include "text/display.h"

namespace fairfeed::store {
namespace {

std::optional<std::string_view> or_null(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional{text};
}

}  // namespace

Submission::Submission(Database& database, Mode mode)
    : database_(database),
      transaction_(database),
      submission_(database.integer("SELECT max(id) FROM submission") + 1),
      last_job_(database.integer("SELECT max(id) FROM job")),
      insert_job_(database.prepare(R"sql(
        INSERT INTO job (id, timeout_us, retries, priority, stream, cost, file, line, batch, labels,
                         name, user, command, submission)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14))sql")),
      update_job_(database.prepare(R"sql(
        UPDATE job SET (timeout_us, retries, priority, stream, cost, file, line, batch, labels)
                     = (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
        WHERE id = ?1 AND (timeout_us, retries, priority, stream, cost, file, line, batch, labels)
                   IS NOT (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10))sql")),
      insert_waiting_(database.prepare("INSERT INTO waiting (job, stream, rank, cost) VALUES (?, ?, ?, ?)")),
      update_waiting_(database.prepare(R"sql(
        UPDATE waiting SET (stream, rank, cost) = (?2, ?3, ?4)
        WHERE (stream, rank, job) = (SELECT stream, -priority, id FROM job
                                     WHERE id = ?1 AND (stream, -priority, cost) != (?2, ?3, ?4)))sql")),
      select_stream_(database.prepare("SELECT id FROM stream WHERE keys = ?")),
      insert_stream_(database.prepare("INSERT INTO stream (keys) VALUES (?)")) {
  if (mode == Mode::resume && last_job_ > 0) earlier_.emplace(database, last_job_);
  totals_.unlisted = earlier_ ? database.integer("SELECT count(*) FROM job") : 0;
}

void Submission::add(const NewJob& job) {
  Stream& stream = stream_of(job);
  const std::optional<feeder::JobId> known =
      earlier_ ? earlier_->match({job.id, job.user, job.command}) : std::nullopt;
  known ? update(*known, job, stream) : insert(job, stream);
}

Submitted Submission::commit() {
  earlier_.reset();
  Statement insert_news =
      database_.prepare("INSERT INTO news (stream, rank, job, count) VALUES (?, ?, ?, ?)");
  std::vector<Stream> changed;
  for (const auto& [keys, stream] : streams_) {
    if (stream.joined > 0) changed.push_back(stream);
  }
  std::ranges::sort(changed, {}, &Stream::id);  // the order in which they were first seen
  for (const Stream& stream : changed) {
    insert_news.run(stream.id, -stream.first.priority, stream.first.job, stream.joined);
  }

  if (totals_.added > 0) {
    database_.execute(R"sql(
      UPDATE job SET alias = 'job-' || id WHERE name IS NULL AND alias IS NULL
        AND id IN (SELECT name FROM job WHERE name >= '1' AND name < ':' AND name NOT GLOB '*[^0-9]*'))sql");
    database_.prepare("INSERT INTO submission VALUES (?, ?)").run(submission_, feeder::wall_now());
  }
  transaction_.commit();
  return totals_;
}

void Submission::insert(const NewJob& job, Stream& stream) {
  const feeder::JobId id{last_job_ + 1};
  const std::string labels = job.labels.empty() ? "" : encode_labels(job.labels);
  try {
    insert_job_.run(id, job.timeout, job.retries, job.priority, stream.id, job.cost.millionths(),
                    file_of(job), job.line, or_null(job.batch), or_null(labels), or_null(job.id), job.user,
                    job.command, submission_);
  } catch (const DatabaseError& error) {
    if (error.is_duplicate()) refuse_id(job);
    throw;
  }
  insert_waiting_.run(id, stream.id, -job.priority, job.cost.millionths());
  stream.join({job.priority, id});
  ++last_job_;
  ++totals_.added;
}

void Submission::update(feeder::JobId id, const NewJob& job, Stream& stream) {
  if (update_waiting_.run(id, stream.id, -job.priority, job.cost.millionths()) > 0)
    stream.join({job.priority, id});
  const std::string labels = job.labels.empty() ? "" : encode_labels(job.labels);
  update_job_.run(id, job.timeout, job.retries, job.priority, stream.id, job.cost.millionths(), file_of(job),
                  job.line, or_null(job.batch), or_null(labels));
  ++totals_.known;
  --totals_.unlisted;
}

void Submission::refuse_id(const NewJob& job) {
  Statement holder = database_.prepare(
      "SELECT job.id, submission, file.name, line FROM job JOIN file ON file.id = file WHERE job.name = ?");
  holder.with(job.id).step();
  const bool in_these_files =
      holder.integer(1) == submission_ || (earlier_ && earlier_->matched(holder.as<feeder::JobId>(0)));
  if (in_these_files) {
    throw IdTaken(fmt::format("duplicate id {}, first used at {}:{}; give each job its own",
                              text::quote(job.id), text::printable(holder.text(2)), holder.integer(3)));
  }
  throw IdTaken(
      fmt::format("the queue has another job with the id {}; give this one a new id, or use a new queue",
                  text::quote(job.id)));
}

Submission::Stream& Submission::stream_of(const NewJob& job) {
  const auto [found, fresh] = streams_.try_emplace(job.keys);
  if (fresh) {
    const std::string keys = encode_keys(job.keys);
    const bool stored = select_stream_.with(keys).step();
    if (!stored) insert_stream_.run(keys);
    found->second.id = feeder::StreamId{stored ? select_stream_.integer(0) : database_.last_id()};
    select_stream_.reset();
  }
  return found->second;
}

std::int64_t Submission::file_of(const NewJob& job) {
  if (file_ == 0 || job.file != file_name_) {
    file_name_ = job.file;
    database_.prepare("INSERT OR IGNORE INTO file (name) VALUES (?)").run(file_name_);
    Statement query = database_.prepare("SELECT id FROM file WHERE name = ?");
    query.with(file_name_).step();
    file_ = query.integer(0);
  }
  return file_;
}

}  // namespace fairfeed::store

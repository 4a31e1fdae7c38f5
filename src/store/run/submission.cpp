#include "store/run/submission.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "store/lines.h"
#include "text/display.h"

namespace fairfeed::store {

Submission::Submission(Database& database, Mode mode)
    : database_(database),
      transaction_(database),
      submission_(database.integer("SELECT max(id) FROM submission") + 1),
      last_job_(database.integer("SELECT max(id) FROM job")),
      last_earlier_job_(last_job_) {
  if (mode == Mode::resume && last_job_ > 0) earlier_.emplace(database, last_job_);
  totals_.unlisted = earlier_ ? database.integer("SELECT count(*) FROM job") : 0;
}

void Submission::add(const NewJob& job) {
  const std::optional<feeder::JobId> known =
      earlier_ ? earlier_->match({job.id, job.user, job.command}) : std::nullopt;
  if (!known) return insert(job, stream_of(job));
  update(*known, job);
  ++totals_.known;
  --totals_.unlisted;
}

// Each job is read by a statement that is reset before the job is written.
void Submission::regroup(const std::string& grouping,
                         const std::function<std::optional<Placing>(const NewJob&)>& place) {
  Statement record = database_.prepare(R"sql(
    INSERT INTO setting VALUES ('grouping', ?1) ON CONFLICT (name) DO UPDATE SET value = ?1 WHERE setting.value != ?1)sql");
  if (record.run(grouping) == 0) return;

  Statement next = database_.prepare(R"sql(
    SELECT id, name, user, command, batch, (SELECT name FROM file WHERE id = job.file), priority, timeout_us, retries,
           labels, line, (SELECT decimal_mark FROM file WHERE id = job.file)
    FROM job WHERE id > ? AND id <= ? AND (SELECT 1 FROM attempt WHERE attempt.job = job.id AND verdict != 0 LIMIT 1) IS NULL
    ORDER BY id LIMIT 1)sql");
  for (feeder::JobId id{}; next.with(id, last_earlier_job_).step();) {
    id = next.as<feeder::JobId>(0);
    const auto copy = [&](int column) { return std::string{next.text(column)}; };
    const std::array texts{copy(1), copy(2), copy(3), copy(4), copy(5)};
    NewJob job{.id = texts[0],
               .user = texts[1],
               .command = texts[2],
               .priority = next.integer(6),
               .timeout = next.as<core::Duration>(7),
               .retries = next.as<int>(8),
               .batch = texts[3],
               .labels = decode_labels(next.text(9)),
               .file = texts[4],
               .line = next.integer(10),
               .decimal_mark = next.text(11).at(0)};
    next.reset();
    std::optional<Placing> placing = place(job);
    if (!placing) continue;
    job.placing = std::move(*placing);
    update(id, job);
  }
}

Submitted Submission::commit() {
  earlier_.reset();
  Statement insert_news =
      database_.prepare("INSERT INTO news (stream, rank, sort, job, count) VALUES (?, ?, ?, ?, ?)");
  std::vector<Stream> changed;
  for (const auto& [keys, stream] : streams_) {
    if (stream.joined > 0) changed.push_back(stream);
  }
  std::ranges::sort(changed, {}, &Stream::id);  // the order in which they were first seen
  for (const Stream& stream : changed) {
    insert_news.post(stream.id, -stream.first.priority, stream.first.sort, stream.first.job, stream.joined);
  }

  if (totals_.added > 0) {
    database_.execute(R"sql(
      UPDATE job SET alias = 'job-' || id WHERE name IS NULL AND alias IS NULL
        AND id IN (SELECT CASE WHEN ltrim(name, '0123456789') = '' AND length(name) < 19 THEN CAST(name AS BIGINT) END
                   FROM job WHERE name >= '1' AND name < ':'))sql");
    database_.prepare("INSERT INTO submission VALUES (?, ?)").run(submission_, feeder::wall_now());
  }
  database_.execute("DELETE FROM setting WHERE name = 'tallied'");
  transaction_.commit();
  return totals_;
}

void Submission::insert(const NewJob& job, Stream& stream) {
  const feeder::JobId id{last_job_ + 1};
  const std::string labels = job.labels.empty() ? "" : encode_labels(job.labels);
  const Placing& placing = job.placing;
  const std::int64_t file = file_of(job);
  const auto store = [&](const auto& send) {
    send(id, job.timeout, job.retries, job.priority, stream.id, placing.sort, placing.cost.millionths(),
         placing.estimate, file, job.line, unless_empty(job.batch), unless_empty(labels),
         unless_empty(job.id), job.user, Bytes{job.command}, submission_);
  };
  Statement& insert = database_(R"sql(
    INSERT INTO job (id, timeout_us, retries, priority, stream, sort, cost, estimate_us, file, line, batch, labels,
                     name, user, command, submission)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING)sql");
  store([&](const auto&... values) {
    if (job.id.empty()) return insert.post_one(values...);
    if (insert.run(values...) == 0) refuse_id(job);
  });
  join_line(database_, {stream.id, {job.priority, id, placing.sort}, placing.cost, placing.estimate});
  stream.join({job.priority, id, placing.sort});
  ++last_job_;
  ++totals_.added;
}

void Submission::update(feeder::JobId id, const NewJob& job) {
  Stream& stream = stream_of(job);
  const auto& [keys, sort, cost, estimate] = job.placing;
  Statement& move = database_(R"sql(
    UPDATE waiting SET (stream, rank, sort, cost, estimate_us) = (?2, ?3, ?4, ?5, ?6)
    WHERE (stream, rank, sort, job) = (
      SELECT stream, -priority, sort, id FROM job
      WHERE id = ?1 AND (stream, -priority, sort, cost, estimate_us) != (?2, ?3, ?4, ?5, ?6)))sql");
  if (move.run(id, stream.id, -job.priority, sort, cost.millionths(), estimate) > 0)
    stream.join({job.priority, id, sort});
  const std::string labels = job.labels.empty() ? "" : encode_labels(job.labels);
  const std::int64_t file = file_of(job);
  database_(R"sql(
    UPDATE job SET (timeout_us, retries, priority, stream, sort, cost, estimate_us, file, line, batch, labels)
                 = (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, nullif(?11, ''), nullif(?12, ''))
    WHERE id = ?1 AND (timeout_us, retries, priority, stream, sort, cost, estimate_us, file, line, coalesce(batch, ''),
                       coalesce(labels, '')) != (?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12))sql")
      .post(id, job.timeout, job.retries, job.priority, stream.id, sort, cost.millionths(), estimate, file,
            job.line, job.batch, labels);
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
  const auto [found, fresh] = streams_.try_emplace(job.placing.keys);
  if (fresh) {
    const std::string keys = encode_keys(job.placing.keys);
    std::optional<std::int64_t> id = database_("SELECT id FROM stream WHERE keys = ?").with(keys).number();
    if (!id) {
      id = database_("SELECT max(id) FROM stream").with().number().value_or(0) + 1;
      database_("INSERT INTO stream (id, keys) VALUES (?, ?)").post(id, keys);
    }
    found->second.id = feeder::StreamId{*id};
  }
  return found->second;
}

std::int64_t Submission::file_of(const NewJob& job) {
  if (file_ == 0 || job.file != file_name_) {
    file_name_ = job.file;
    file_ = database_(R"sql(
      INSERT INTO file (name, decimal_mark) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET decimal_mark = ?2 RETURNING id)sql")
                .with(Bytes{file_name_}, std::string_view{&job.decimal_mark, 1})
                .number()
                .value();
  }
  return file_;
}

}  // namespace fairfeed::store

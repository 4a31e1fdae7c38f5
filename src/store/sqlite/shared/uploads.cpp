#include "store/sqlite/shared/uploads.h"

#include <algorithm>

namespace fairfeed::store {

std::int64_t Uploads::begin(const std::string& submitter) {
  write_("INSERT INTO upload (submitter, state, touched_us) VALUES (?, 0, ?)").run(submitter, jobs_.now());
  return write_.database().last_id();
}

std::int64_t Uploads::count_open(const std::string& submitter) const {
  return write_.database()("SELECT count(*) FROM upload WHERE submitter = ? AND state = 0")
      .with(submitter)
      .number()
      .value_or(0);
}

std::optional<UploadState> Uploads::state(std::int64_t upload, const std::string& submitter) const {
  const auto state = write_.database()("SELECT state FROM upload WHERE id = ? AND submitter = ?")
                         .with(upload, submitter)
                         .number();
  return state ? std::optional{static_cast<UploadState>(*state)} : std::nullopt;
}

bool Uploads::has_staged(std::int64_t upload) const {
  return write_.database()("SELECT 1 FROM staged WHERE upload = ?").with(upload).number().has_value();
}

void Uploads::set_state(std::int64_t upload, UploadState state) {
  write_("UPDATE upload SET state = ?, touched_us = ? WHERE id = ?").run(state, jobs_.now(), upload);
}

void Uploads::stage(std::int64_t upload, JobId first, JobId last) {
  if (first <= last) write_("INSERT INTO staged VALUES (?, ?, ?)").run(first, last, upload);
  set_state(upload, UploadState::open);
}

bool Uploads::free_key_of(JobId job, std::optional<std::int64_t> own) {
  const auto upload = write_
                          .database()(R"sql(
    SELECT iif(last >= ?1 AND state != 1, upload, NULL) FROM staged JOIN upload ON upload.id = upload
    WHERE first <= ?1 ORDER BY first DESC LIMIT 1)sql")
                          .with(job)
                          .number();
  if (!upload || upload == own) return false;
  set_state(*upload, UploadState::discarded);
  write_("UPDATE job SET key = NULL WHERE id = ?").run(job);
  return true;
}

// The uploads take turns, so a small one is not behind a large one.
bool Uploads::work(std::int64_t most) {
  std::int64_t first = 0;
  std::int64_t last = 0;
  UploadState state{};
  const bool found = write_
                         .database()(R"sql(
    SELECT first, last, upload, state FROM staged JOIN upload ON upload.id = upload WHERE state != 0
    ORDER BY upload <= ?, upload, first LIMIT 1)sql")
                         .with(last_served_)
                         .first([&](const Statement& row) {
                           first = row.integer(0);
                           last = row.integer(1);
                           last_served_ = row.integer(2);
                           state = row.as<UploadState>(3);
                         });
  if (!found) return false;

  const std::int64_t end = std::min(last + 1, first + most);
  write_("DELETE FROM staged WHERE first = ?").run(first);
  if (end <= last) write_("INSERT INTO staged VALUES (?, ?, ?)").run(end, last, last_served_);
  for (std::int64_t id = first; id < end; ++id) {
    const JobRecord job = lookup_.job(JobId{id}).value();
    --write_.tally_of(job.user).staged;
    if (state == UploadState::committed) jobs_.admit(job, {});
  }
  if (state == UploadState::discarded) {
    note_last_job(write_);
    write_("DELETE FROM job WHERE id >= ? AND id < ?").run(first, end);
  }
  return true;
}

void Uploads::expire(WallTime untouched_since) {
  if (!write_.database()("SELECT 1 FROM upload WHERE touched_us < ?").with(untouched_since).number()) return;
  write_("DELETE FROM upload WHERE touched_us < ? AND id NOT IN (SELECT upload FROM staged)")
      .run(untouched_since);
  write_("UPDATE upload SET state = 2 WHERE touched_us < ? AND state = 0").run(untouched_since);
}

void note_last_job(Writer& writer) {
  writer(R"sql(
    INSERT INTO setting SELECT 'last_job', max(id) FROM job WHERE true
    ON CONFLICT DO UPDATE SET value = max(value + 0, excluded.value + 0))sql")
      .run();
}

}  // namespace fairfeed::store

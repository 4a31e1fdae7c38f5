#include "store/shared/uploads.h"

#include <algorithm>

#include "store/ids.h"

namespace fairfeed::store {

std::int64_t Uploads::begin(const std::string& submitter) {
  return write_("INSERT INTO upload (submitter, state, touched_us) VALUES (?, 0, ?) RETURNING id")
      .with(submitter, jobs_.now())
      .number()
      .value();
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
  if (state == UploadState::open) return;
  may_have_work_ = true;
  kinds_.erase(upload);
}

std::optional<std::string> Uploads::stage(std::int64_t upload, std::span<const JobRecord> jobs) {
  Kinds::ByUser fresh = Kinds::of(jobs);
  Kinds::ByUser all = fresh;
  for (auto& [user, streams] : all) {
    for (const auto& [open, kinds] : kinds_) {
      if (const auto found = kinds.find(user); found != kinds.end())
        streams.insert(found->second.begin(), found->second.end());
    }
  }
  if (const auto too_many = jobs_.kinds().count_in(all); !too_many.empty()) return too_many.begin()->second;
  for (auto& [user, streams] : fresh) kinds_[upload][user].merge(streams);

  const auto id = [&](std::size_t index) { return static_cast<std::int64_t>(jobs[index].id); };
  for (std::size_t first = 0, last = 0; last < jobs.size(); ++last) {
    ++write_.tallies().add_to(jobs[last].user).staged;
    if (last + 1 < jobs.size() && id(last + 1) == id(last) + 1) continue;
    write_("INSERT INTO staged VALUES (?, ?, ?)").post(id(std::exchange(first, last + 1)), id(last), upload);
  }
  set_state(upload, UploadState::open);
  return std::nullopt;
}

std::set<JobId> Uploads::free_keys_of(JobIds jobs, std::optional<std::int64_t> own) {
  std::set<JobId> freed;
  std::set<std::int64_t> abandoned;
  write_
      .database()(R"sql(
    SELECT upload, last >= ?1 AND (SELECT state FROM upload WHERE id = staged.upload) != 1 FROM staged
    WHERE first <= ?1 ORDER BY first DESC LIMIT 1)sql")
      .each_of(jobs, [&](std::size_t index, const Statement& row) {
        if (!row.as<bool>(1) || row.integer(0) == own) return;
        freed.insert(jobs[index]);
        abandoned.insert(row.integer(0));
      });
  for (const std::int64_t upload : abandoned) set_state(upload, UploadState::discarded);
  for (const JobId job : freed) write_("UPDATE job SET key = NULL WHERE id = ?").post(job);
  return freed;
}

// The uploads take turns, so a small one is not behind a large one.
bool Uploads::work(std::int64_t most) {
  if (!may_have_work_) return false;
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
  may_have_work_ = found;
  if (!found) return false;
  kinds_.erase(last_served_);

  std::vector<JobId> ids;
  for (std::int64_t id = first; id < std::min(last + 1, first + most); ++id) ids.push_back(JobId{id});
  JobIds left = ids;
  std::vector<JobRecord> jobs = lookup_.take_slice(left);
  const std::int64_t end = first + std::ssize(ids) - std::ssize(left);
  write_("DELETE FROM staged WHERE first = ?").post(first);
  if (end <= last) write_("INSERT INTO staged VALUES (?, ?, ?)").post(end, last, last_served_);
  for (const JobRecord& job : jobs) --write_.tallies().add_to(job.user).staged;
  if (state == UploadState::committed) {
    jobs_.admit(std::move(jobs));
  } else {
    note_last_job(write_.database(), last_job_id(write_.database()));
    write_("DELETE FROM job WHERE id >= ? AND id < ?").post(first, end);
  }
  return true;
}

std::optional<WallTime> Uploads::discard_idle(const Others& others, WallTime untouched_since) {
  std::optional<WallTime> earliest;
  std::vector<std::int64_t> idle;
  write_
      .database()(R"sql(
    SELECT id, state, touched_us FROM upload
    WHERE submitter = ? AND state != 1 AND id IN (
      SELECT upload FROM staged
      WHERE (SELECT 1 FROM job WHERE user = ? AND job.id BETWEEN first AND last LIMIT 1) IS NOT NULL))sql")
      .with(others.submitter, others.user)
      .each([&](const Statement& row) {
        if (row.integer(0) == others.own) return;
        const bool is_open = row.as<UploadState>(1) == UploadState::open;
        const WallTime touched{is_open ? row.as<core::Duration>(2) : core::Duration{}};
        earliest = std::min(earliest.value_or(touched), touched);
        if (is_open && touched < untouched_since) idle.push_back(row.integer(0));
      });
  for (const std::int64_t upload : idle) set_state(upload, UploadState::discarded);
  return earliest;
}

void Uploads::expire(WallTime untouched_since) {
  if (!write_.database()("SELECT 1 FROM upload WHERE touched_us < ?").with(untouched_since).number()) return;
  write_("DELETE FROM upload WHERE touched_us < ? AND id NOT IN (SELECT upload FROM staged)")
      .run(untouched_since);
  write_("UPDATE upload SET state = 2 WHERE touched_us < ? AND state = 0").run(untouched_since);
  may_have_work_ = true;
}

}  // namespace fairfeed::store

#include "store/uploads.h"

#include <algorithm>

#include "store/ids.h"
#include "store/operations.h"

namespace fairfeed::store {

std::int64_t Uploads::begin(const std::string& submitter) {
  return transaction()
      .write("INSERT INTO upload (submitter, state, touched_us) VALUES ($1, 0, $2) RETURNING id")
      .with(submitter, lifecycle_.now())
      .number()
      .value();
}

std::int64_t Uploads::count_open(const std::string& submitter) const {
  return transaction()
      .read("SELECT count(*) FROM upload WHERE submitter = $1 AND state = 0")
      .with(submitter)
      .number()
      .value_or(0);
}

std::optional<UploadState> Uploads::state(std::int64_t upload, const std::string& submitter) const {
  const auto state = transaction()
                         .read("SELECT state FROM upload WHERE id = $1 AND submitter = $2")
                         .with(upload, submitter)
                         .number();
  return state ? std::optional{static_cast<UploadState>(*state)} : std::nullopt;
}

bool Uploads::has_staged(std::int64_t upload) const {
  return transaction().read("SELECT 1 FROM staged WHERE upload = $1").with(upload).number().has_value();
}

std::set<JobId> Uploads::staged_among(std::int64_t upload, JobIds jobs) const {
  std::set<JobId> staged;
  transaction().read(op::find_open_upload).each_of(jobs, [&](std::size_t index, const Statement& row) {
    if (row.as<bool>(1) && row.integer(0) == upload) staged.insert(jobs[index]);
  });
  return staged;
}

std::optional<JobId> Uploads::first_job(std::int64_t upload) const {
  const auto first =
      transaction().read("SELECT min(first) FROM staged WHERE upload = $1").with(upload).number();
  return first ? std::optional{JobId{*first}} : std::nullopt;
}

void Uploads::set_state(std::int64_t upload, UploadState state) {
  transaction()
      .write("UPDATE upload SET state = $1, touched_us = $2 WHERE id = $3")
      .run(state, lifecycle_.now(), upload);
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
  if (const auto too_many = lifecycle_.kinds().count_in(all); !too_many.empty())
    return too_many.begin()->second;
  for (auto& [user, streams] : fresh) kinds_[upload][user].merge(streams);

  const auto id = [&](std::size_t index) { return static_cast<std::int64_t>(jobs[index].id); };
  for (std::size_t first = 0, last = 0; last < jobs.size(); ++last) {
    if (last + 1 < jobs.size() && id(last + 1) == id(last) + 1) continue;
    transaction()
        .write("INSERT INTO staged VALUES ($1, $2, $3)")
        .post(id(std::exchange(first, last + 1)), id(last), upload);
  }
  lifecycle_.stage(jobs);
  set_state(upload, UploadState::open);
  return std::nullopt;
}

std::set<JobId> Uploads::free_keys_of(JobIds jobs, std::optional<std::int64_t> own) {
  std::set<JobId> freed;
  std::set<std::int64_t> abandoned;
  transaction().read(op::find_open_upload).each_of(jobs, [&](std::size_t index, const Statement& row) {
    if (!row.as<bool>(1) || row.integer(0) == own) return;
    freed.insert(jobs[index]);
    abandoned.insert(row.integer(0));
  });
  for (const std::int64_t upload : abandoned) set_state(upload, UploadState::discarded);
  for (const JobId job : freed) transaction().write("UPDATE job SET key = NULL WHERE id = $1").post(job);
  return freed;
}

// The uploads take turns, so a small one does not wait behind a large one.
bool Uploads::work(std::int64_t most) {
  if (!may_have_work_) return false;
  std::int64_t first = 0;
  std::int64_t last = 0;
  UploadState state{};
  const bool found = transaction()
                         .read(R"sql(
    SELECT first, last, upload, state FROM staged JOIN upload ON upload.id = upload WHERE state != 0
    ORDER BY upload <= $1, upload, first LIMIT 1)sql")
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
  transaction().begin();  // or each row that is read would take a lock of its own

  std::vector<JobId> ids;
  for (std::int64_t id = first; id < std::min(last + 1, first + most); ++id) ids.push_back(JobId{id});
  JobIds left = ids;
  std::vector<JobRecord> jobs = lookup_.take_slice(left);
  const std::int64_t end = first + std::ssize(ids) - std::ssize(left);
  transaction().write("DELETE FROM staged WHERE first = $1").post(first);
  if (end <= last)
    transaction().write("INSERT INTO staged VALUES ($1, $2, $3)").post(end, last, last_served_);
  for (JobRecord& job : jobs) job.was.state = State::staged;
  if (state == UploadState::committed) {
    lifecycle_.admit(jobs);
  } else {
    lifecycle_.discard(jobs);
    tables_.environments.release(jobs);
    note_last_job(transaction().database(), last_job_id(transaction().database()));
    transaction().write("DELETE FROM job WHERE id >= $1 AND id < $2").post(first, end);
  }
  return true;
}

std::optional<WallTime> Uploads::discard_idle(const Others& others, WallTime untouched_since) {
  std::optional<WallTime> earliest;
  std::vector<std::int64_t> idle;
  transaction()
      .read(R"sql(
    SELECT id, state, touched_us FROM upload
    WHERE submitter = $1 AND state != 1 AND id IN (
      SELECT upload FROM staged
      WHERE (SELECT 1 FROM job WHERE "user" = $2 AND job.id BETWEEN first AND last LIMIT 1) IS NOT NULL))sql")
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
  if (!transaction().read("SELECT 1 FROM upload WHERE touched_us < $1").with(untouched_since).number())
    return;
  transaction()
      .write("DELETE FROM upload WHERE touched_us < $1 AND id NOT IN (SELECT upload FROM staged)")
      .run(untouched_since);
  transaction().write("UPDATE upload SET state = 2 WHERE touched_us < $1 AND state = 0").run(untouched_since);
  may_have_work_ = true;
}

}  // namespace fairfeed::store

// An upload is a submission that is too large for one request. Its jobs are staged over several requests, and
// stay invisible. Changing one row then commits them all, and they are admitted a slice at a time.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "store/lifecycle.h"

namespace fairfeed::store {

/// The numbers are stored in queues, so they never change.
enum class UploadState : std::uint8_t { open = 0, committed = 1, discarded = 2 };

class Uploads final : Transaction::Participant {
 public:
  Uploads(Tables& tables, Lifecycle& lifecycle)
      : Participant(tables.transaction), tables_(tables), lifecycle_(lifecycle) {}

  std::int64_t begin(const std::string& submitter);
  [[nodiscard]] std::int64_t count_open(const std::string& submitter) const;

  /// Returns the upload's state, or nothing if the submitter has no such upload.
  [[nodiscard]] std::optional<UploadState> state(std::int64_t upload, const std::string& submitter) const;
  [[nodiscard]] bool has_staged(std::int64_t upload) const;
  /// These two are about the jobs of an upload that is open.
  [[nodiscard]] std::set<JobId> staged_among(std::int64_t upload, JobIds jobs) const;
  [[nodiscard]] std::optional<JobId> first_job(std::int64_t upload) const;
  void set_state(std::int64_t upload, UploadState state);

  /// Adds newly inserted jobs to an upload. If that would give a user too many kinds of job, it returns that
  /// user instead, and the caller must roll back the insert.
  std::optional<std::string> stage(std::int64_t upload, std::span<const JobRecord> jobs);

  /// Clears the keys of those `jobs` that are staged in an uncommitted upload other than `own`, as when a
  /// client died, and discards those uploads. Returns the jobs whose keys it cleared.
  std::set<JobId> free_keys_of(JobIds jobs, std::optional<std::int64_t> own);

  /// Admits or deletes up to `most` jobs of a committed or discarded upload. Returns whether it found any.
  bool work(std::int64_t most);
  [[nodiscard]] bool may_have_work() const { return may_have_work_; }

  /// Selects the uncommitted uploads of `submitter` that have jobs of `user`, except the upload `own`.
  struct Others {
    std::string submitter;
    std::string user;
    std::optional<std::int64_t> own;
  };

  /// Discards the selected uploads that are idle since `untouched_since`. Returns the earliest time at which
  /// any selected upload was last added to; one that was already discarded counts as time zero.
  std::optional<WallTime> discard_idle(const Others& others, WallTime untouched_since);

  /// Among the uploads idle since `untouched_since`, deletes the empty ones and discards the open ones.
  void expire(WallTime untouched_since);

 private:
  void forget() noexcept override { may_have_work_ = true; }

  Tables& tables_;
  Lifecycle& lifecycle_;
  const Lookup& lookup_ = tables_.lookup;
  std::map<std::int64_t, Kinds::ByUser> kinds_;  // the streams staged by this process, by open upload
  std::int64_t last_served_ = 0;
  bool may_have_work_ = true;
};

}  // namespace fairfeed::store

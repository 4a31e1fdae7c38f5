// Submissions that are too large for one request. Their jobs are staged, part by part, where nobody sees
// them. One row's change then commits them all, and they are admitted a slice at a time.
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

  /// Empty if there is no such upload of theirs.
  [[nodiscard]] std::optional<UploadState> state(std::int64_t upload, const std::string& submitter) const;
  [[nodiscard]] bool has_staged(std::int64_t upload) const;
  void set_state(std::int64_t upload, UploadState state);

  /// Of jobs that have just been inserted. If it returns a user, that one would have too many kinds of job,
  /// and the caller must undo it.
  std::optional<std::string> stage(std::int64_t upload, std::span<const JobRecord> jobs);

  /// If a job is staged in an upload other than `own` that is not committed, as when its client died,
  /// discards that upload and takes the job's key away. Returns those jobs.
  std::set<JobId> free_keys_of(JobIds jobs, std::optional<std::int64_t> own);

  /// Admits or deletes some staged jobs. True if there were any.
  bool work(std::int64_t most);
  [[nodiscard]] bool may_have_work() const { return may_have_work_; }

  /// A submitter's uploads that have jobs of a user and are not committed, but for one.
  struct Others {
    std::string submitter;
    std::string user;
    std::optional<std::int64_t> own;
  };

  /// Discards those that have been left alone since then. Returns the earliest time that any was last added
  /// to, which is long ago for one that is being deleted.
  std::optional<WallTime> discard_idle(const Others& others, WallTime untouched_since);

  /// Discards those that were left open, and forgets those that are over.
  void expire(WallTime untouched_since);

 private:
  void forget() noexcept override { may_have_work_ = true; }

  Tables& tables_;
  Lifecycle& lifecycle_;
  const Lookup& lookup_ = tables_.lookup;
  std::map<std::int64_t, Kinds::ByUser> kinds_;  // of the open ones, as far as this process has staged them
  std::int64_t last_served_ = 0;
  bool may_have_work_ = true;
};

}  // namespace fairfeed::store

// The table `dependency`, which has a row for each held job and each unfinished job that it comes after.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "store/tables.h"

namespace fairfeed::store {

/// The table is sorted by awaited job, so a job that comes after a thousand others has rows on a thousand
/// pages. Such a job is therefore only marked when its state changes. `update_marked` later writes the rows
/// of many marked jobs together, in the table's order.
///
/// Until then a marked job may lack rows, or have rows although it is not held.
class Dependencies final : Transaction::Participant {
 public:
  explicit Dependencies(Tables& tables) : Participant(tables.transaction), tables_(tables) {}

  /// Records that `job` is held for `awaited`, which are the unfinished ones of its `comes_after`
  /// dependencies. Returns its number of blockers, which for a marked job is too high ever to reach zero.
  std::int64_t add(JobId job, JobIds awaited, std::size_t comes_after);
  /// Deletes the job's rows, or marks it. Call this when a job that has blockers stops being held.
  void remove(JobId job, JobIds after);
  /// Records that a barrier comes after a job, which has not ended.
  void watch(JobId job, JobId barrier);
  /// Returns whether any job may be waiting for another. It does not query the database.
  [[nodiscard]] bool may_have_any() const { return has_any_.value_or(true); }
  /// Adds to the table `ended` each of these jobs that another job is waiting for.
  void note_ends(JobIds jobs);
  /// Returns the failure reason for a job that comes after `job`, when `job` did not succeed.
  [[nodiscard]] std::string failure_of(JobId job) const;

  /// Returns whether the table `ended` may have rows. A caller that finds it empty calls `note_all_told`.
  [[nodiscard]] bool may_have_ended() const { return may_have_ended_; }
  void note_all_told();

  /// Does one slice of work on the marked jobs. Returns false if there are none.
  bool update_marked();
  [[nodiscard]] bool may_have_marked() const { return may_have_marked_; }

 private:
  struct Edge {
    auto operator<=>(const Edge&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm

    JobId awaited{};
    JobId job{};
  };

  void forget() noexcept override;
  void mark(JobId job);
  void choose_group();
  void read_some();
  void write_some();
  void unmark_some();
  std::map<JobId, std::int64_t> write(std::span<const Edge> edges);

  Tables& tables_;
  const Lookup& lookup_ = tables_.lookup;
  std::optional<bool> has_any_;
  bool may_have_marked_ = true;
  bool may_have_ended_ = true;

  // A group of marked jobs passes through these three stages in order.
  std::vector<JobId> to_read_;
  std::deque<Edge> to_write_;
  std::vector<JobId> to_unmark_;
  bool newest_first_ = false;
};

}  // namespace fairfeed::store

// The table `dependency`, which has a row for each held job and each unfinished job that it comes after.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "store/shared/writer.h"

namespace fairfeed::store {

/// The table is in the order of the awaited jobs, so the rows of a job that comes after a thousand others lie
/// on a thousand pages. Such a job is therefore only marked when its state changes. `update_marked` then
/// writes the rows of many marked jobs together, in the table's own order.
///
/// Until then a marked job may lack rows, or have rows although it is not held.
class Dependencies {
 public:
  explicit Dependencies(Writer& writer) : write_(writer), lookup_(writer.lookup()) {}

  /// Call as a job is held for the `awaited` ones. Returns its number of blockers, which for a marked job is
  /// too high to reach zero.
  std::int64_t add(const JobRecord& job, JobIds awaited);

  /// Call as a job that has blockers stops being held.
  void remove(const JobRecord& job);

  /// Lists the job in the table `ended` if any other comes after it. Returns false if none can.
  bool note_end(JobId job);

  /// Does one slice of work on the marked jobs. Returns false if there are none.
  bool update_marked();
  [[nodiscard]] bool may_have_marked() const { return may_have_marked_; }

  /// Call when the last row may have gone, or a request's writes have been undone.
  void forget_whether_any() { has_any_.reset(); }

  /// Call after a rollback.
  void start_over();

 private:
  struct Edge {
    auto operator<=>(const Edge&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm

    JobId awaited{};
    JobId job{};
  };

  void mark(JobId job);
  void choose_group();
  void read_some();
  void write_some();
  void unmark_some();
  std::map<JobId, std::int64_t> write(std::span<const Edge> edges);

  Writer& write_;
  Lookup lookup_;
  std::optional<bool> has_any_;
  bool may_have_marked_ = true;

  // A group of marked jobs goes through these three in turn.
  std::vector<JobId> to_read_;
  std::deque<Edge> to_write_;
  std::vector<JobId> to_unmark_;
  bool newest_first_ = false;
};

}  // namespace fairfeed::store

// Finds changes among the unsent jobs. BOINC's database sends no notifications, so this class polls, at a
// cost that does not grow with the number of jobs or users.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "boinc/database/results.h"
#include "boinc/feed/catalog.h"
#include "boinc/feed/supply.h"

namespace fairfeed::boinc {

/// New jobs are found by their ids. A job whose priority changed has moved in the index by priority. If few
/// jobs share its new priority, reading the entries at the boundaries between priorities finds it. Otherwise
/// a slow sweep of the index does. With the optional index on mod_time, one query finds all changes.
class ChangePoller {
 public:
  ChangePoller(Catalog& catalog, Supply& supply, Results& results, core::Duration period)
      : catalog_(catalog), supply_(supply), results_(results), period_(period) {}

  enum class Survey : std::uint8_t { of_index, of_jobs };

  /// Starts a scan of all unsent jobs, which each `step` continues. Both calls throw DatabaseError.
  void survey(Survey depth);
  void step(core::Time now);

  [[nodiscard]] bool is_surveying() const { return surveyed_.has_value(); }

  /// Returns whether `step` has more work to do immediately.
  [[nodiscard]] bool is_busy() const { return is_surveying() || more_new_ || !chases_.empty(); }

 private:
  struct Gap {
    core::Time due;
    Id after;
    Id last;
  };

  // A Chase follows a run of changed entries along the index, doubling its length at each step.
  struct Chase {
    IndexEntry from;
    Direction direction;
    std::size_t length;
  };

  struct Sweep {
    std::size_t pace;   // entries read in each round, which is at most once a second
    std::size_t reach;  // entries read before the sweep restarts from the top
    IndexEntry at = above_all;
    std::size_t passed = 0;
  };

  void go_on_surveying(IndexEntry from);
  void find_new(core::Time now);
  void probe_edges();
  void chase();
  void sweep(Sweep& sweep);
  void find_released();
  void find_targeted();
  void find_changed(core::Time now);
  bool compare(std::span<const IndexEntry> entries);

  Catalog& catalog_;
  Supply& supply_;
  Results& results_;
  core::Duration period_;

  std::optional<IndexEntry> surveyed_;
  Survey depth_ = Survey::of_jobs;
  Id last_id_ = 0;
  bool more_new_ = false;
  std::deque<Gap> gaps_;
  std::deque<Chase> chases_;
  std::map<Id, Id> released_to_;  // for each app, the job id at which find_released resumes
  Id last_targeted_ = 0;
  std::int32_t last_level_ = 0;
  Sweep top_{200, 4'000};
  Sweep whole_{400, SIZE_MAX};
  core::Time next_new_;
  core::Time next_round_;
  std::optional<core::Time> last_round_;
};

}  // namespace fairfeed::boinc

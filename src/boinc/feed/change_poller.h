// Finds what has changed among the unsent jobs. BOINC's database tells nobody, so this polls, at a cost that
// does not grow with the backlog or the users.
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

/// A new job is found by its id. A boosted one has moved in the index by priority: to a level of its own, or
/// a small one, which a look at the levels' edges finds, or into the middle of a large one, which a sweep
/// finds.
class ChangePoller {
 public:
  ChangePoller(Catalog& catalog, Supply& supply, Results& results, core::Duration period)
      : catalog_(catalog), supply_(supply), results_(results), period_(period) {}

  enum class Survey : std::uint8_t { of_index, of_jobs };

  /// Goes through all the unsent jobs, as fast as `step` is called. These throw DatabaseError.
  void survey(Survey depth);
  void step(core::Time now);

  [[nodiscard]] bool is_surveying() const { return surveyed_.has_value(); }

  /// Whether the next step has work to do at once.
  [[nodiscard]] bool is_busy() const { return is_surveying() || more_new_ || !chases_.empty(); }

 private:
  struct Gap {
    core::Time due;
    Id after;
    Id last;
  };

  // Follows a run of changes along the index, in longer and longer steps.
  struct Chase {
    IndexEntry from;
    Transport way;
    std::size_t length;
  };

  struct Sweep {
    std::size_t pace;   // entries a second
    std::size_t reach;  // after which it starts again from the top
    IndexEntry at = above_all;
    std::size_t passed = 0;
  };

  void go_on_surveying(IndexEntry from);
  void find_new(core::Time now);
  void probe_edges();
  void chase();
  void sweep(Sweep& sweep);
  void find_released();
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
  std::map<Id, Id> released_to_;  // by app
  std::int32_t last_level_ = 0;
  Sweep top_{200, 4'000};
  Sweep whole_{400, SIZE_MAX};
  core::Time next_new_;
  core::Time next_round_;
  std::optional<core::Time> last_round_;
};

}  // namespace fairfeed::boinc

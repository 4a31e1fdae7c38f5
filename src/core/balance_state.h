// What the nodes remember for the settings of the policy `balanced`. balance.h has the rules.
#pragma once

#include <array>
#include <cstdint>

#include "core/fading.h"
#include "core/ranked_set.h"
#include "core/run_times.h"
#include "core/shape.h"
#include "core/usage.h"

namespace fairfeed::core {

struct Node;

/// What is known of a job's run time before it starts. A time of zero is unknown.
struct Outlook {
  bool operator==(const Outlook&) const = default;

  Duration estimate{};
  Duration timeout{};
  std::uint64_t kind = 0;   ///< the same for jobs that should take about as long as each other
  bool may_borrow = false;  ///< it can be stopped, so it may go past a limit that lends
};

/// The state of a fair_share node that has any of those settings.
struct CrowdState {
  /// A newcomer goes first by spending a pass. It takes this many starts to earn one, and as many passes can
  /// be saved up.
  static constexpr int starts_for_a_pass = 16;

  [[nodiscard]] double most_held() const { return std::max(peak, last_peak); }

  void unlist(const Node& child) {
    if (crowded_out[1] == &child) crowded_out[1] = nullptr;
    if (crowded_out[0] == &child) crowded_out = {crowded_out[1], nullptr};
  }

  void forget(const Node& child) {
    unlist(child);
    if (creditor == &child) creditor = nullptr;
  }

  Fading history;  ///< the sum of its children's
  int starts_saved = starts_for_a_pass * starts_for_a_pass;

  /// The last two children that were found to hold too little, or nulls. So one that takes much has one to
  /// yield to, even if it was itself the last.
  std::array<const Node*, 2> crowded_out{};
  const Node* creditor = nullptr;  ///< the child that was last found to be owed the most

  // These are sums of Node::size. A period ends when jobs of twice its peak have started.
  double held = 0;
  double peak = 0;
  double last_peak = 0;
  double started_in_period = 0;
};

/// The state of a child of such a node.
struct KeyMemory {
  Fading history;  ///< its past charges, divided by its share
  double held = 0;
  RecentMean charge;
  RunTimes run_times;

  Usage owed;                   ///< what it lost by being raised to the floor while its job waited for room
  std::uint64_t owed_kind = 0;  ///< the kind of that job, for which alone it is paid back
};

/// The state of a line below such a node. Its Ranked base is its timer for the next step of aging.
struct LineState : Ranked {
  Node* line = nullptr;
  Outlook outlook;                ///< of all its jobs, with the estimate rounded down to a power of two
  Shape* asked = nullptr;         ///< its shape as routed; Node::shape may have a learned estimate instead
  std::uint64_t kind = 0;         ///< the outlook's kind, combined with its estimate and the demand
  std::uint64_t passed_from = 0;  ///< how many jobs the tree had started when this line was first passed
  bool learns = false;
  bool is_timed = false;
  bool is_far_behind = false;  ///< backfill has cost its key several of these jobs; see KeyMemory::owed
  Duration aging{};            ///< of the nearest node above it that ages jobs
  Time since;                  ///< when its first job began to wait
  std::uint64_t level = 0;     ///< ranks it among its leaf's lines
};

}  // namespace fairfeed::core

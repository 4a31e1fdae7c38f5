// The parts of a Tree: its nodes, and the jobs in them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/bucket.h"
#include "core/fair_share.h"
#include "core/limit.h"
#include "core/needs.h"
#include "core/ready_set.h"
#include "core/rule.h"
#include "core/units.h"
#include "core/usage.h"

namespace fairfeed::core {

// Makes a rank for the sets that are ordered by time.
inline Rank rank_at(Time time, std::uint64_t low, std::uint64_t tie) {
  return {time.time_since_epoch().count(), low, tie};
}
inline Time time_of(const Ranked& item) { return Time{Duration{item.rank.high}}; }

/// A job in a Tree. Its owner provides the storage, which must not move from `put` until removal or the end.
///
/// Its rank is {~priority, sort key, number} while it waits, and {when its billed time runs out, when it
/// started, number} while it runs. If it ages and its leaf has no sort key, its arrival time stands in for
/// that.
struct Job : Ranked {
  [[nodiscard]] std::uint64_t number() const { return rank.tie; }
  [[nodiscard]] Time started() const { return Time{Duration{static_cast<std::int64_t>(rank.low)}}; }

  Node* line = nullptr;
  Cost cost;
  Duration billed{};  ///< the estimate while it waits; the run time charged so far once it runs
};

inline Rank running_rank(const Job& job, Time started) {
  return rank_at(started + job.billed, static_cast<std::uint64_t>(started.time_since_epoch().count()),
                 job.number());
}

/// A node's token buckets. They keep the node in use until they are full, as forgetting it would refill them.
struct Throttle : Ranked {
  enum class State : std::uint8_t { full, refilling, empty };

  Node* node = nullptr;
  std::vector<Bucket> buckets;
  std::size_t max_running = SIZE_MAX;
  State state = State::full;
  bool awaited = false;  ///< a bucket is empty, and jobs wait below the node
};

/// How many jobs wait in a node that is at or below a bounded one; see bounds.cpp. Its Ranked base links it
/// into its parent's `children`.
struct Backlog : Ranked {
  Node* node = nullptr;
  std::ptrdiff_t planned = 0;   ///< the jobs that are about to be put, less those about to be shed
  Job* last_to_shed = nullptr;  ///< in a line, the first in order of those about to be shed
  bool is_ranked = false;
  RankedSet<Backlog> children;
};

struct SubtreeNeeds {
  static bool update(Node& node);
};

/// A node of the tree. A *line* is a node that holds jobs. A leaf of the policy with no limit on its path is
/// itself a line. Otherwise the leaf has one line below it for each shape (each distinct demand), so a job
/// that fits is never hidden behind others that do not.
///
/// A node is *ready* while the gates (pauses, rates and limits) at and below it would let one of its jobs
/// start. Its Ranked base links it into its parent's ready set or, when it has no jobs, into the parent's
/// retired set, or the set of remembered or of idle nodes.
struct Node : Ranked {
  enum class State : std::uint8_t { in_use, ready, retired, remembered, idle };

  /// The level of a node whose key has been given a new one, so that no task finds it again.
  static constexpr int superseded = std::numeric_limits<int>::min();

  [[nodiscard]] bool is_ready() const { return state == State::ready; }
  [[nodiscard]] bool is_open() const {
    return !paused &&
           (!throttle || (throttle->state != Throttle::State::empty && running < throttle->max_running));
  }
  [[nodiscard]] bool is_at_or_below(const Node& other) const {
    const Node* node = this;
    while (node != nullptr && node != &other) node = node->parent;
    return node != nullptr;
  }

  // Every pick reads the members in this group.
  Node* parent = nullptr;
  Node* chain = nullptr;
  std::uint32_t hash = 0;
  int level = 0;
  std::string key;
  RulePtr rule;  ///< null in a line that was made for a shape
  std::uint32_t heap_id = not_in_a_heap;
  Order order = Order::fifo;
  State state = State::idle;
  bool is_guess = false;  ///< no task has said yet whether its rule is right; see Nodes::hold_guess
  bool is_line = false;
  bool paused = false;
  bool findable = false;
  bool is_charged = false;     ///< it has a fair_share node above it
  bool counts_matter = false;  ///< a limit, drf or ranked node on its path depends on the job counts
  bool limited = false;        ///< it has a limit on its path
  bool is_balanced = false;    ///< a node above it has a setting of the policy `balanced`
  bool has_drf = false;        ///< a drf node is, or was, at or below it
  bool ever_saved = false;
  std::size_t holds = 0;  ///< references from its jobs, children in use, throttle and open Destinations
  std::size_t waiting = 0;
  std::size_t running = 0;
  std::uint64_t started = 0;
  std::uint64_t turn =
      0;  ///< breaks ties: when it was made or raised to the floor (fair_share), or else last served
  RankedSet<Job> jobs;
  ReadySet<Node, SubtreeNeeds> ready;
  Shape* shape = nullptr;  ///< set only in a line that was made for a shape
  Node* meter = nullptr;   ///< the lowest node at or above it that is charged for run time
  std::unique_ptr<Limit> limit;
  std::unique_ptr<Throttle> throttle;
  std::unique_ptr<FairShare> fair_share;
  std::unique_ptr<KeyMemory> memory;   ///< set if its parent has a setting of the policy `balanced`
  std::unique_ptr<LineState> balance;  ///< set in a line that is balanced

  Account account;
  RecentMean runtime;
  double size = 1;  ///< each job's fraction of the machine, for Charge::work; see Nodes::size_of
  std::optional<std::uint32_t> unsaved_at;
  std::unique_ptr<Backlog> backlog;
  std::unique_ptr<RunningCharges> charges;  ///< allocated when its first job is charged for run time

  // The members in this group are used only if there is a limit on the path.
  std::int64_t passed = 0;  ///< how often other jobs have passed this line's first job while it was a head
  std::uint64_t passed_in = 0;
  std::vector<Int128> held;                   ///< what the running jobs below it hold, by ResourceId
  std::vector<std::shared_ptr<Limit>> pools;  ///< the shared pools that its own rule names
  Needs needs;
  Needs subtree_needs;  ///< the needs of the subtree that it roots in its parent's ready set
};

inline const Shape& shape_of(const Node& line) { return line.shape != nullptr ? *line.shape : no_demand(); }

inline std::span<const Bucket> buckets_of(const Node& node) {
  return node.throttle ? std::span<const Bucket>{node.throttle->buckets} : std::span<const Bucket>{};
}

/// Returns the job that is first in order below a ready node.
inline const Job& first_job_under(const Node& node) {
  const Node* line = &node;
  while (!line->is_line) line = line->ready.first();
  return *line->jobs.first();
}

/// Returns the child of `ancestor` that is `line` or is above it, or null if there is none.
inline Node* child_toward(const Node& ancestor, Node& line) {
  Node* node = &line;
  while (node != nullptr && node->parent != &ancestor) node = node->parent;
  return node;
}

/// Returns whether the line's run times are learned, and corrected when a job runs over.
inline bool learns(const Node& line) { return line.balance && line.balance->learns; }

/// Returns the keys from the root down to the node. The line of a shape has the path of its leaf.
Path path_of(const Node& node);

/// Formats a path for messages, as `the root` or `"physics/ann"`.
std::string describe(const Path& path);

/// Visits the limits that a job in `line` must get through, from the inside out.
template <class Visit>
void for_each_limit(const Node& line, Visit visit) {
  for (const Node* node = line.parent; node != nullptr; node = node->parent) {
    if (node->limit) visit(*node->limit);
  }
  for (Limit* pool : shape_of(line).pools) visit(*pool);
}

}  // namespace fairfeed::core

// The parts of a Tree: its nodes, and the jobs in them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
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

// For the sets that are in the order of time.
inline Rank rank_at(Time time, std::uint64_t low, std::uint64_t tie) {
  return {time.time_since_epoch().count(), low, tie};
}
inline Time time_of(const Ranked& item) { return Time{Duration{item.rank.high}}; }

/// A job, in storage that its owner keeps in place from `put` until it is removed or ends.
///
/// Its rank is {~priority, sort key, number} while it waits, and {when it overruns, when it started, number}
/// while it runs.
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

/// A node's buckets. Until they are full again they hold the node, or going idle would refill them.
struct Throttle : Ranked {
  enum class State : std::uint8_t { full, refilling, empty };

  Node* node = nullptr;
  std::vector<Bucket> buckets;
  State state = State::full;
  bool awaited = false;  ///< it is empty, and jobs wait below it
};

struct SubtreeNeeds {
  static bool update(Node& node);
};

/// A *line* is a node that holds jobs. With no limit on its path a leaf of the policy is its own line.
/// Otherwise it has one below it for each shape, so a job that fits is never hidden behind others that do
/// not.
///
/// A node is *ready* while it could give a job, as far as the gates at and below it go. Its Ranked base puts
/// it in its parent's ready set, or when it has no jobs, in the parent's retired set or among the idle nodes.
struct Node : Ranked {
  enum class State : std::uint8_t { in_use, ready, retired, idle };

  [[nodiscard]] bool is_ready() const { return state == State::ready; }
  [[nodiscard]] bool is_open() const {
    return !paused && (!throttle || throttle->state != Throttle::State::empty);
  }
  [[nodiscard]] bool is_at_or_below(const Node& other) const {
    const Node* node = this;
    while (node != nullptr && node != &other) node = node->parent;
    return node != nullptr;
  }

  // Read by every pick.
  Node* parent = nullptr;
  Node* chain = nullptr;
  std::uint32_t hash = 0;
  int level = 0;
  std::string key;
  RulePtr rule;  ///< null in the line of a shape
  std::uint32_t heap_id = not_in_a_heap;
  Order order = Order::fifo;
  State state = State::idle;
  bool is_line = false;
  bool paused = false;
  bool findable = false;
  bool is_charged = false;     ///< it has a fair_share node above it
  bool counts_matter = false;  ///< a limit, drf or ranked node on its path heeds how many jobs wait or run
  bool limited = false;        ///< it has a limit on its path
  bool has_drf = false;        ///< a drf node is, or was, at or below it
  bool ever_saved = false;
  std::size_t holds = 0;  ///< by its jobs, its children in use, its throttle and open Destinations
  std::size_t waiting = 0;
  std::size_t running = 0;
  std::uint64_t started = 0;
  std::uint64_t turn =
      0;  ///< breaks ties: under fair_share when it was first seen or last lifted, else last served
  RankedSet<Job> jobs;
  ReadySet<Node, SubtreeNeeds> ready;
  Shape* shape = nullptr;  ///< in the line of a shape
  Node* meter = nullptr;   ///< the lowest node at or above it that is charged for run time
  std::unique_ptr<Limit> limit;
  std::unique_ptr<Throttle> throttle;
  std::unique_ptr<FairShare> fair_share;

  Account account;
  RecentMean runtime;
  double size = 1;  ///< of this line's jobs, under Charge::work; fixed while any of them runs
  std::optional<std::uint32_t> unsaved_at;
  std::unique_ptr<RunningCharges> charges;  ///< made for its first job that is charged for run time

  // Used only with a limit on the path.
  std::int64_t passed = 0;  ///< how often the first job of this line has been passed as a head
  std::uint64_t passed_in = 0;
  std::vector<Int128> held;                   ///< a sum over any number of pools
  std::vector<std::shared_ptr<Limit>> pools;  ///< the shared ones that its own rule names
  Needs needs;
  Needs subtree_needs;  ///< of it and its descendants in the parent's ready set
};

inline const Shape& shape_of(const Node& line) { return line.shape != nullptr ? *line.shape : no_demand(); }

/// The keys from the root down to the node, or to its leaf if it is the line of a shape.
Path path_of(const Node& node);

/// For messages: `the root`, or `"physics/ann"`.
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

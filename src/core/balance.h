// The rules of the policy `balanced`, each of which is a setting of a fair_share node.
//
// The exact usage of fair share still decides how much each key gets. Size, history and age only add a
// bounded *bias* to it, so they change who goes first, but not the shares in the long run. The one lasting
// effect is a surcharge on the keys that have had most of late. docs/architecture.md gives the reasons.
#pragma once

#include "core/bill.h"
#include "core/nodes.h"

namespace fairfeed::core {

/// Each `line` below is one that has a LineState, and each `key` a node that has a KeyMemory.
class Balance {
 public:
  /// `now` is the tree's current time. The reference is kept, so it must outlive this object.
  Balance(Nodes& nodes, const Time& now) : nodes_(nodes), now_(now) {}

  /// Returns the sort key with which a job that arrived at `since` is put in `line`.
  static std::uint64_t sort_key_for(const Node& line, std::uint64_t sort_key, Time since);

  /// Returns the `since` that went into the job's sort key, if any did.
  static std::optional<Time> arrival_of(const Job& waiting);

  /// Updates a line's age, rank and learned estimate. Call it before the line is ranked. If the line's shape
  /// is replaced, this returns the old one, which the caller releases once it has ranked the nodes above.
  Shape* update_line(Node& line);

  /// Does only the last part of `update_line`, which needs no waiting job.
  Shape* update_estimate(Node& line);

  /// Returns a line whose first job has aged by a step since it was last updated, or null.
  [[nodiscard]] Node* aged_line() const;

  /// Sets the bias of a key that is ready. Call it before the key is ranked.
  void update_key(Node& key);

  /// Call instead of `update_key` as a key becomes ready, after it has been raised to the floor.
  void join(Node& key);

  /// Returns how long a job of this line should take, going by the earlier jobs alone.
  [[nodiscard]] Duration learned_runtime(const Node& line) const;

  /// Returns the key's history, with the cost of the waiting job `next` added if that is given. It is zero if
  /// the key's parent keeps no history.
  [[nodiscard]] double history_of(const Node& key, const Job* next = nullptr) const;

  /// Adds a charge, or with a negative cost a refund, to the key's history.
  void count(Node& key, Cost cost);

  /// Multiplies the key's history by `factor`, for a change of its share.
  void scale_history(Node& key, double factor);

  /// Records what a job was charged in all, and returns the surcharge for the key's history.
  Cost note_end(Node& key, Cost whole);

  /// Records that a job of this size has started, or with a negative size that it has ended.
  static void note_held(Node& key, double size);

  /// Records that the key is about to be charged for `job`, and was `lifted` by so much towards the floor.
  static void note_start(Node& key, const Job& job, Usage lifted);

 private:
  [[nodiscard]] Cost expected_cost(const Job& job, Charge charge) const;
  [[nodiscard]] double heaviness(const Node& key) const;
  static void pay_back(Node& key, const Job& job, double cost);
  [[nodiscard]] bool is_small(const Node& key) const;
  [[nodiscard]] std::optional<Duration> learned_estimate(const Node& line) const;
  [[nodiscard]] std::int64_t steps_of(const LineState& line, Duration aging) const;

  Nodes& nodes_;
  const Time& now_;
  RankedSet<LineState> timers_;
};

}  // namespace fairfeed::core

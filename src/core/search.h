// Finding the next job: the first, in the order of the tree, that every limit on its path lets through.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <utility>
#include <vector>

#include "core/node.h"

namespace fairfeed::core {

/// A limit lets a job through if the pool has enough free, and the job is the limit's *head* or backfill lets
/// it pass the head. The head is the first job under the limit that the gates below the limit let through. So
/// a head never waits for a job that waits for it.
///
/// A search changes nothing except the results that it caches in the limits, which last until `forget`.
class Search {
 public:
  explicit Search(Node& root) : root_(root) {}

  /// Invalidates the cached results. Call it when the tree, the time or a shared pool may have changed.
  void forget(Time now) {
    now_ = now;
    ++epoch_;
  }
  [[nodiscard]] std::uint64_t epoch() const { return epoch_; }

  /// The number of the current pick. A shape whose `refused_in` equals it is skipped.
  std::uint64_t pick = 1;

  /// Returns the line whose first job goes next, or null.
  Node* next_line(bool shared_pools) {
    if (!root_.is_open() || root_.waiting == 0) return nullptr;
    if (shared_pools) return first_through_pools();
    Node* node = &root_;
    while (!node->is_line && !node->limit && !node->ready.empty()) node = node->ready.first();
    return node->is_line ? node : first_under(root_, nullptr);
  }

  /// A Room lists a worker's free resources. `next_line_for` is `next_line` among the jobs that fit in it.
  using Room = std::vector<std::pair<ResourceId, Amount>>;
  Node* next_line_for(const Room& room, bool shared_pools);

  /// A machine that will take a job now. If it `is_reserved`, its last plan says which jobs it may take.
  struct Opening {
    [[nodiscard]] bool admits(const Shape& shape) const {
      return limit->has_room_for(shape) && (!is_reserved || limit->lets_pass(shape));
    }

    const Limit* limit;
    bool is_reserved;
  };

  /// These are `next_line` among the jobs that one of the openings admits, or that fit in the idle machine.
  Node* next_line_on(std::span<const Opening> openings, bool shared_pools);
  Node* next_line_within(Limit& machine, bool shared_pools);

  /// Makes the limit's plan for this head, and notes when it will change by itself.
  void plan(Limit& limit, const Node& head, bool is_overdue);

  /// The earliest time at which one of the plans made so far changes, so that another job might start.
  Time replan_at = Time::max();

  /// Returns the line that would go next if only the gates at and below `node` counted, or null.
  Node* offer_of(Node& node) { return first_under(node, nullptr); }

  /// Does the same among the jobs that would fit in the idle machine, or among all if that is null.
  Node* offer_within(Node& node, Limit* machine);

  Node* head_of(Limit& limit);
  bool has_room(Limit& limit, const Shape& shape);
  bool lets_through(Limit& limit, const Node& line);

 private:
  /// A test that a gate above a node applies to the node's jobs. The tests form a linked list on the stack.
  struct Screen {
    enum class Test : std::uint8_t {
      through,       ///< `limit` lets the job through
      fits_taker,    ///< the job fits in `room_`
      on_machine,    ///< one of `openings_` admits the job
      could_hold,    ///< the job fits in the full capacity of `limit`
      shared_pools,  ///< its shared pools let it through or, if `limit` is set, it could be that pool's head
    };
    Test test;
    Limit* limit;
    const Screen* outer;
  };

  Node* first_through_pools();
  Node* first_that_passes(Screen::Test test, Limit* limit, bool shared_pools);
  Node* first_under(Node& node, const Screen* screen);
  Node* first_in_order(Node& node, const Screen* screen);
  Node* first_among(Node* child, const Node* tried, bool summarised, const Screen* screen);

  bool admits(const Screen* screen, const Needs& needs);
  bool admits(const Screen* screen, const Shape& shape, const Node* line);
  bool shared_pools_admit(Limit* heading, const Shape& shape, const Node* line);
  bool lets_through(Limit& limit, const Shape& shape, const Node* line);
  bool stays_head(Limit& limit, Node& line);
  void read(Limit& limit) const;

  Node& root_;
  const Room* room_ = nullptr;
  std::span<const Opening> openings_;
  Time now_;
  std::uint64_t epoch_ = 1;
  std::deque<Shape> corners_;
  std::size_t corners_in_use_ = 0;
};

}  // namespace fairfeed::core

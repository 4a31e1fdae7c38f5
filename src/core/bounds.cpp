// The Tree's calls that keep bounded queues within their bounds.
//
// Each node at or below a bounded one ranks its children by how many jobs they have waiting for their share.
// A rank is renewed only when that grows, or when the child comes first, so starting a job costs nothing.
#include <bit>
#include <cassert>

#include "core/tree.h"

namespace fairfeed::core {
namespace {

std::ptrdiff_t backlog_of(const Node& node) {
  return static_cast<std::ptrdiff_t>(node.waiting) + node.backlog->planned;
}

// The child to shed from ranks first: it has the lowest level, and then the most jobs for its share.
Rank heaviness_of(const Node& child) {
  const double weight = static_cast<double>(backlog_of(child)) / child.account.share.value();
  return {child.level, ~std::bit_cast<std::uint64_t>(weight)};
}

Node* heaviest_child(Node& node) {
  RankedSet<Backlog>& children = node.backlog->children;
  for (;;) {
    assert(!children.empty());
    Backlog& first = *children.first();
    Rank rank = heaviness_of(*first.node);
    rank.tie = first.rank.tie;
    if (backlog_of(*first.node) == 0) {
      children.erase(first);
      first.is_ranked = false;
    } else if (rank == first.rank) {
      return first.node;
    } else {
      children.rerank(first, rank);
    }
  }
}

Job* last_kept_in(const Node& line) {
  const Job* shed = line.backlog->last_to_shed;
  return shed != nullptr ? RankedSet<Job>::before(*shed) : line.jobs.last();
}

// Returns the job that is last in order in the leaf, among those that are not already to be shed.
Job* last_kept_under(const Node& leaf) {
  if (leaf.is_line) return last_kept_in(leaf);
  Job* last = nullptr;
  for (const Backlog* line = leaf.backlog->children.first(); line != nullptr;
       line = RankedSet<Backlog>::after(*line)) {
    Job* job = last_kept_in(*line->node);
    if (last == nullptr || (job != nullptr && last->rank < job->rank)) last = job;
  }
  return last;
}

}  // namespace

// Shedding at the lowest full node also makes room in those above it.
Admission Tree::plan_put(Node& line, const Entry& entry) {
  add_planned(line, 1);
  Node* full = &line;
  const auto is_over = [](const Node& node) {
    return node.rule && node.rule->max_waiting &&
           static_cast<std::size_t>(backlog_of(node)) > *node.rule->max_waiting;
  };
  while (full != nullptr && !is_over(*full)) full = full->parent;
  if (full == nullptr) return {};

  // On a tie the new job is the one to go, since the other has already waited.
  Node* leaf = full;
  while (leaf->order != Order::fifo) {
    Node* heaviest = heaviest_child(*leaf);
    Node* own = child_toward(*leaf, line);
    leaf = own != nullptr && !(heaviness_of(*heaviest) < heaviness_of(*own)) ? own : heaviest;
  }
  Job* last = last_kept_under(*leaf);
  const Rank rank{~entry.priority,
                  line.balance ? Balance::sort_key_for(line, entry.sort_key, now_) : entry.sort_key,
                  entry.number};
  if (last == nullptr || (line.is_at_or_below(*leaf) && last->rank < rank)) {
    add_planned(line, -1);
    return {full};
  }
  last->line->backlog->last_to_shed = last;
  add_planned(*last->line, -1);
  return {full, last};
}

void Tree::end_plan(Node& line, bool was_to_shed) {
  line.backlog->last_to_shed = nullptr;
  add_planned(line, was_to_shed ? 1 : -1);
}

void Tree::add_planned(Node& line, std::ptrdiff_t jobs) {
  for (Node* node = &line; node != nullptr && node->backlog; node = node->parent) {
    Backlog& backlog = *node->backlog;
    backlog.planned += jobs;
    assert(backlog_of(*node) >= 0);
    if (jobs < 0 || node->parent == nullptr || !node->parent->backlog) continue;
    Rank rank = heaviness_of(*node);
    rank.tie = nodes_.next_turn();
    RankedSet<Backlog>& siblings = node->parent->backlog->children;
    if (!std::exchange(backlog.is_ranked, true)) {
      siblings.insert(backlog, rank);
    } else if (rank < backlog.rank) {
      siblings.rerank(backlog, rank);
    }
  }
}

}  // namespace fairfeed::core

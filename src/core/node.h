// The parts of a Tree: its nodes, and the jobs in its leaves.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "core/fair_share.h"
#include "core/heap.h"
#include "core/units.h"

namespace fairfeed::core {

struct Node;

/// A job, waiting in its leaf or running.
struct Entry {
  std::uint64_t id = 0;
  std::int64_t priority = 0;
  std::int64_t tag = 0;
  Cost cost;
  Duration billed{};  ///< the estimate while it waits; the run time charged so far once it runs
  Time sent;
  Node* leaf = nullptr;
  std::uint32_t heap_index = not_in_heap;
  bool running = false;
};

/// The fifo order.
struct HighestPriorityThenOldest {
  bool operator()(const Entry& a, const Entry& b) const {
    return a.priority == b.priority ? a.id < b.id : a.priority > b.priority;
  }
};

/// What a node that is not a leaf has: children by key, and the order among them.
struct Branch {
  FairShare order;
  std::unordered_map<std::string_view, std::unique_ptr<Node>> children;  ///< each key views its Node::key
};

/// A node is its own account in its parent's order.
struct Node : Account {
  Node* parent = nullptr;
  std::string key;
  std::size_t depth = 0;
  std::size_t waiting = 0;  ///< jobs below; the node is ready while there are any
  std::size_t holds = 0;    ///< open streams and jobs, waiting or running, below
  std::uint32_t unsaved_index = not_in_heap;

  std::unique_ptr<Branch> branch;  ///< null in a leaf
  Heap<Entry, HighestPriorityThenOldest> line;
  RecentMean runtime;
};

}  // namespace fairfeed::core

// The scheduler: a policy grown into a tree of nodes. It does no I/O, reads no clock and starts no thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/node.h"
#include "core/policy.h"

namespace fairfeed::core {

/// The estimate of a run time when nothing has ever run. It errs low, since an overrun is charged as it
/// happens.
inline constexpr Duration first_guess{1'000};

struct Job {
  std::uint64_t id = 0;  ///< unique, and lower for an older job
  std::int64_t priority = 0;
  Cost cost;             ///< read by Charge::cost
  Duration estimate{};   ///< read by Charge::runtime; zero if unknown
  std::int64_t tag = 0;  ///< the caller's own; it comes back on the Ticket
};

/// A job in a Tree. It is valid until `remove`, `finish` or `refund` takes it.
class Ticket {
 public:
  [[nodiscard]] std::uint64_t id() const { return entry_->id; }
  [[nodiscard]] std::int64_t priority() const { return entry_->priority; }
  [[nodiscard]] std::int64_t tag() const { return entry_->tag; }

 private:
  friend class Tree;
  explicit Ticket(Entry& entry) : entry_(&entry) {}
  Entry* entry_;
};

/// A leaf of a Tree, found once for all its jobs. It is valid until `close` takes it.
class Leaf {
 private:
  friend class Tree;
  explicit Leaf(Node& node) : node_(&node) {}
  Node* node_;
};

/// What a node must remember across a restart.
struct Standing {
  std::vector<std::string> path;  ///< the keys from the root down; empty for the root
  Usage usage;
  std::int64_t carry = 0;
  Usage floor;  ///< of the node's own children
};

/// The same calls in the same order always give the same picks. Each is O(depth * log keys).
class Tree {
 public:
  explicit Tree(const Policy& policy);
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;

  /// The leaf for jobs whose labels, in the order of Policy::labels(), are `keys`.
  Leaf open(std::span<const std::string> keys);
  void close(Leaf leaf);

  Ticket put(Leaf leaf, const Job& job);

  /// Takes out a job that is waiting.
  void remove(Ticket ticket);

  /// Picks the next job, and charges every node on its path.
  std::optional<Ticket> next(Time now);

  /// Ends a picked job, and settles its charge against the time that it ran.
  void finish(Ticket ticket, Duration ran);

  /// Ends a picked job that never started, and gives its charge back.
  void refund(Ticket ticket);

  /// Sets `key`'s share in every node that is keyed by `label`. The very next pick follows it.
  void set_share(std::string_view label, std::string_view key, Share share);

  /// The standings that changed since the last call.
  std::vector<Standing> take_unsaved();
  [[nodiscard]] bool has_unsaved() const { return !unsaved_.empty(); }

  /// Puts saved standings back, before any job is put. Those of a deeper policy are left out.
  void restore(std::span<const Standing> standings);

  [[nodiscard]] std::size_t waiting() const { return root_.waiting; }
  [[nodiscard]] std::size_t nodes() const { return nodes_; }

 private:
  struct SoonestOverrun {
    bool operator()(const Entry& a, const Entry& b) const {
      return a.sent + a.billed == b.sent + b.billed ? a.id < b.id : a.sent + a.billed < b.sent + b.billed;
    }
  };

  Node& hold_path(std::span<const std::string> keys);
  Node& child(Node& parent, std::string_view key);
  void grow(Node& node);
  void let_go(Node& from);
  void forget(Node& node);

  static void leave_line(Entry& entry);
  void release(Entry& entry);
  [[nodiscard]] Cost price(const Entry& entry, const Node& parent) const;
  void rebill(Entry& entry, Duration total);
  void bill_overruns(Time now);
  void mark_unsaved(Node& node);

  std::vector<FairShareRule> rules_;  // by depth
  bool charges_runtime_ = false;
  Node root_;
  std::size_t nodes_ = 1;
  std::uint64_t seen_ = 0;

  std::deque<Entry> entries_;
  std::vector<Entry*> free_entries_;
  Heap<Entry, SoonestOverrun> metered_;  // running jobs, when run time is charged
  RecentMean runtime_;
  std::vector<Node*> unsaved_;
};

}  // namespace fairfeed::core

// Makes a node when its key first appears, and forgets it once it has no jobs or state worth keeping.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "core/hashed_set.h"
#include "core/node.h"
#include "core/overrides.h"

namespace fairfeed::core {

/// A forgotten node becomes *idle*: it is reset, but stays in the table for a while, so that a key whose
/// queue keeps running empty costs no more than one with a backlog. The oldest idle nodes become *spares*,
/// whose memory is reused for new keys. A node that has a history is *remembered* instead of being forgotten,
/// and keeps the nodes above it. When there are too many, the one with the least history goes.
class Nodes {
 public:
  /// `takers` is the backfill on machines, if jobs need resources of a machine.
  Nodes(const RulePtr& policy, std::function<void()> wake, std::optional<Backfill> takers);
  Nodes(const Nodes&) = delete;
  Nodes& operator=(const Nodes&) = delete;
  ~Nodes();

  [[nodiscard]] Node& root() const { return *root_; }
  [[nodiscard]] Shapes& shapes() { return shapes_; }
  [[nodiscard]] const Shapes& shapes() const { return shapes_; }
  [[nodiscard]] const detail::PoolListener& listener() const { return listener_; }
  [[nodiscard]] Overrides& overrides() { return overrides_; }

  /// Finds or makes the child for `key`, and adds a hold (a counted reference) to it. The caller must hold
  /// `parent`. `rule` is ignored while anything else holds the child.
  [[gnu::always_inline]] Node& hold_child(Node& parent, std::string_view key, int level,
                                          const RulePtr& rule) {
    Node* child = find_child(parent, key, level);
    if (child == nullptr || child->is_guess || (child->rule != rule && child->holds == 0))
      return hold_anew(parent, key, level, rule, child);
    return hold(*child);
  }

  /// Does the same with no task to choose the rule. If a task then chooses another, that gets a new node.
  Node& hold_guess(Node& parent, std::string_view key, int level);

  Node& hold_root() {
    ++root_->holds;
    return *root_;
  }

  /// Finds or makes the leaf's line for jobs of this shape. Only a balanced leaf tells outlooks apart.
  Node& hold_line(Node& leaf, const Shape& shape, const Outlook& outlook);

  Node& hold(Node& node) {
    if (node.holds++ == 0) revive(node);
    return node;
  }

  void let_go(Node& node) {
    if (--node.holds == 0) retire(node);
  }

  /// Forgets the retired children whose usage the floor has reached, as they would restart at the floor
  /// anyway.
  void sweep(Node& parent);

  std::uint64_t next_turn() { return ++turns_; }

  /// Returns the nodes at this path, including idle ones. A key can have a node at each priority level.
  [[nodiscard]] std::vector<Node*> at(std::span<const std::string> path) const;

  /// Visits the root and every node that is not forgotten.
  void for_each(const std::function<void(Node&)>& visit) const;
  void for_each_shared_pool(const std::function<void(Limit&)>& visit) const;

  [[nodiscard]] Share largest_share_under(const Node& node);

  // These apply the node's rule, and the settings that were made for its path.
  void configure(Node& node);
  void set_capacity(Node& node);
  void set_buckets(Node& node);

  /// Returns the largest fraction that a job in `line` takes of the root's limit, of the machines' resources
  /// or of their slots. If the root has no limit, the result is scaled so that one slot counts as 1.
  [[nodiscard]] double size_of(const Node& line) const;
  [[nodiscard]] double size_now(const Node& line) const {
    return line.running > 0 ? line.size : size_of(line);
  }

  /// Sets the node's floor, and its sum of the histories that are saved for its children.
  void start_from(Node& node, Usage floor);

  void mark_unsaved(Node& node);
  [[nodiscard]] bool has_unsaved() const { return !unsaved_.empty(); }
  std::vector<Node*> take_unsaved();

  /// The features that any node has needed so far.
  struct Features {
    bool clock = false;
    bool easy = false;
    bool drf = false;
    bool ranked = false;
    bool shared_pools = false;
    bool takers = false;              ///< jobs need resources of the machine that takes them
    bool backfills_machines = false;  ///< machines are reserved by estimates
  };
  Features features;

  /// What all the machines have together.
  struct Fleet {
    std::vector<Int128> resources;  ///< by ResourceId
    std::size_t slots = 0;          ///< how many jobs they run at once, or 0 for no limit
  };
  Fleet fleet;

  RecentMean runtime;  ///< of all the jobs that are charged for time

 private:
  static std::uint32_t hash_of(const Node& parent, std::string_view key) {
    return static_cast<std::uint32_t>(mix(reinterpret_cast<std::uintptr_t>(&parent), key));
  }

  [[nodiscard, gnu::always_inline]] Node* find_child(const Node& parent, std::string_view key,
                                                     int level) const {
    return table_.find(hash_of(parent, key), [&](const Node& node) {
      return node.parent == &parent && node.level == level && same_text(node.key, key);
    });
  }

  Node& hold_anew(Node& parent, std::string_view key, int level, const RulePtr& rule, Node* old);
  Node& make_child(Node& parent, std::string_view key, int level, const RulePtr& rule, Node* stale);
  std::unique_ptr<Node> blank(const RulePtr& rule);
  Node& enrol(std::unique_ptr<Node> node, std::uint32_t hash);
  void inherit(Node& node);
  void take_saved(Node& node);
  std::shared_ptr<Limit> gate_for(const SharedLimit& rule);
  Overrides* overrides_of(const Node& node);

  void revive(Node& node);
  void retire(Node& from);
  void retire_upwards(Node& from);
  void remember(Node& node);
  void forget(Node& node);
  void evict(Node& node);

  detail::PoolListener listener_;
  Shapes shapes_;
  Overrides overrides_;
  std::map<const ResourcePool*, std::weak_ptr<Limit>> shared_;
  std::size_t shared_after_cleaning_ = 0;
  HashedSet<Node> table_;
  RankedSet<Node> idle_;
  std::size_t idle_count_ = 0;
  RankedSet<Node> remembered_;  // by when their history fades
  std::size_t remembered_count_ = 0;
  std::vector<std::unique_ptr<Node>> spares_;
  std::vector<Node*> unsaved_;
  std::uint64_t turns_ = 0;
  std::unique_ptr<Node> root_;
};

}  // namespace fairfeed::core

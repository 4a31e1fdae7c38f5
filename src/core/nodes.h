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
/// whose memory is reused for new keys.
class Nodes {
 public:
  Nodes(const RulePtr& policy, std::function<void()> wake, bool takers);
  Nodes(const Nodes&) = delete;
  Nodes& operator=(const Nodes&) = delete;
  ~Nodes();

  [[nodiscard]] Node& root() const { return *root_; }
  [[nodiscard]] Shapes& shapes() { return shapes_; }
  [[nodiscard]] const Shapes& shapes() const { return shapes_; }
  [[nodiscard]] Overrides& overrides() { return overrides_; }

  /// Finds or makes the child for `key`, and adds a hold (a counted reference) to it. The caller must hold
  /// `parent`. `rule` is ignored unless the child is new or idle.
  [[gnu::always_inline]] Node& hold_child(Node& parent, std::string_view key, int level,
                                          const RulePtr& rule) {
    const std::uint32_t hash = hash_of(parent, key);
    Node* child = table_.find(hash, [&](const Node& node) {
      return node.parent == &parent && node.level == level && same_text(node.key, key);
    });
    if (child == nullptr || (child->state == Node::State::idle && child->rule != rule)) {
      child = &make_child(parent, key, level, rule, child);
    }
    return hold(*child);
  }

  Node& hold_root() {
    ++root_->holds;
    return *root_;
  }

  Node& hold_line(Node& leaf, const Shape& shape);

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

  void mark_unsaved(Node& node);
  [[nodiscard]] bool has_unsaved() const { return !unsaved_.empty(); }
  std::vector<Node*> take_unsaved();

  /// The features that any node has needed so far.
  struct Features {
    bool clock = false;
    bool easy = false;
    bool drf = false;
    bool shared_pools = false;
    bool takers = false;  ///< jobs need resources of their worker, so a pick may be for one worker
  };
  Features features;

 private:
  static std::uint32_t hash_of(const Node& parent, std::string_view key) {
    return static_cast<std::uint32_t>(mix(reinterpret_cast<std::uintptr_t>(&parent), key));
  }

  Node& make_child(Node& parent, std::string_view key, int level, const RulePtr& rule, Node* stale);
  std::unique_ptr<Node> blank(const RulePtr& rule);
  Node& enrol(std::unique_ptr<Node> node, std::uint32_t hash);
  void inherit(Node& node);
  void configure(Node& node);
  void take_saved(Node& node);
  std::shared_ptr<Limit> gate_for(const SharedLimit& rule);
  Overrides* overrides_of(const Node& node);

  void revive(Node& node);
  void retire(Node& from);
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
  std::vector<std::unique_ptr<Node>> spares_;
  std::vector<Node*> unsaved_;
  std::uint64_t turns_ = 0;
  std::unique_ptr<Node> root_;
};

}  // namespace fairfeed::core

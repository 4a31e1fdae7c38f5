// An intrusive ordered set: the links are inside the items, so it never allocates.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace fairfeed::core {

/// A sort key; the lowest goes first. Every order in the core is a way to fill in these three fields.
struct Rank {
  std::int64_t high = 0;
  std::uint64_t low = 0;
  std::uint64_t tie = 0;

  friend bool operator==(const Rank&, const Rank&) = default;
  [[gnu::always_inline]] friend bool operator<(const Rank& a, const Rank& b) {
    if (a.high != b.high) return a.high < b.high;
    return a.low != b.low ? a.low < b.low : a.tie < b.tie;
  }
};

/// The base class of a set's items. An item can be in only one set at a time.
struct Ranked {
  Ranked* left = nullptr;
  Ranked* right = nullptr;
  Ranked* up = nullptr;
  Rank rank;
};

struct NoSummary {
  static bool update(Ranked&) { return false; }
};

/// A treap whose priorities are hashes of the items' addresses. They affect its shape, never its order.
///
/// FIFO queues and round robin only add at one end, so a set starts as a *chain* of right children, in which
/// every operation is O(1). The first insertion in the middle balances it, and it stays a treap until empty.
///
/// After `summarise`, `Summary::update(item)` is called whenever an item's subtree changes, children first.
/// It returns whether that changed the item's summary.
template <class Item, class Summary = NoSummary>
class RankedSet {
 public:
  [[nodiscard]] bool empty() const { return root_ == nullptr; }
  [[nodiscard]] Item* first() const { return item(first_); }
  [[nodiscard]] Item* last() const { return empty() ? nullptr : item(last_); }
  [[nodiscard]] Item* root() const { return item(root_); }
  [[nodiscard]] bool is_summarised() const { return summarised_; }
  [[nodiscard]] bool is_chain() const { return chain_ && !summarised_; }
  [[nodiscard, gnu::always_inline]] bool would_break_chain(Rank rank) const {
    return is_chain() && !empty() && rank < last_->rank && !(rank < first_->rank);
  }

  static Item* item(Ranked* link) { return static_cast<Item*>(link); }
  static Item* before(const Ranked& link) { return item(neighbour(link, &Ranked::left, &Ranked::right)); }
  static Item* after(const Ranked& link) { return item(neighbour(link, &Ranked::right, &Ranked::left)); }

  [[gnu::always_inline]] void insert(Ranked& link, Rank rank) {
    link.left = link.right = link.up = nullptr;
    link.rank = rank;
    if (empty()) {
      root_ = first_ = last_ = &link;
      chain_ = !summarised_;
      if (summarised_) Summary::update(*item(&link));
    } else if (chain_ && !(rank < last_->rank)) {
      attach(*std::exchange(last_, &link), &Ranked::right, &link);
    } else {
      insert_within(link);
    }
  }

  [[gnu::always_inline]] void erase(Ranked& link) {
    if (!chain_) return erase_within(link);
    if (&link == first_) first_ = link.right;
    if (&link == last_) last_ = link.up;
    (link.up == nullptr ? root_ : link.up->right) = link.right;
    if (link.right != nullptr) link.right->up = link.up;
  }

  [[gnu::always_inline]] void rerank(Ranked& link, Rank rank) {
    if (link.rank == rank) return;
    if (!chain_ && stays_in_place(link, rank)) {
      link.rank = rank;
    } else {
      erase(link);
      insert(link, rank);
    }
  }

  /// Updates the summaries from `link` upwards. Call it after changing what the summary reads of that item.
  void resummarise(Ranked* link) {
    while (link != nullptr && Summary::update(*item(link))) link = link->up;
  }

  void summarise() {
    if (summarised_) return;
    if (chain_ && !empty()) balance();
    summarised_ = true;
    summarise_all(root_);
  }
  void summarise_again() {
    if (summarised_) summarise_all(root_);
  }

 private:
  using Side = Ranked* Ranked::*;

  static std::uint64_t weight(const Ranked* link) {
    const std::uint64_t mixed = reinterpret_cast<std::uintptr_t>(link) * 0x9E3779B97F4A7C15U;
    return (mixed ^ mixed >> 32U) * 0xD6E8FEB86659FD93U;
  }

  static void attach(Ranked& parent, Side side, Ranked* child) {
    parent.*side = child;
    if (child != nullptr) child->up = &parent;
  }

  static Ranked* neighbour(const Ranked& link, Side toward, Side away) {
    if (Ranked* below = link.*toward) {
      while (below->*away != nullptr) below = below->*away;
      return below;
    }
    const Ranked* at = &link;
    while (at->up != nullptr && at->up->*toward == at) at = at->up;
    return at->up;
  }

  [[nodiscard]] bool stays_in_place(const Ranked& link, Rank rank) const {
    if (link.rank < rank)
      return &link == last_ || rank < neighbour(link, &Ranked::right, &Ranked::left)->rank;
    return &link == first_ || neighbour(link, &Ranked::left, &Ranked::right)->rank < rank;
  }

  [[gnu::noinline]] void insert_within(Ranked& link) {
    if (chain_ && link.rank < first_->rank) {
      attach(link, &Ranked::right, std::exchange(root_, &link));
      first_ = &link;
      return;
    }
    if (chain_) balance();
    if (!(link.rank < last_->rank)) {
      attach(*std::exchange(last_, &link), &Ranked::right, &link);
    } else if (link.rank < first_->rank) {
      attach(*std::exchange(first_, &link), &Ranked::left, &link);
    } else {
      Ranked* parent = root_;
      while (Ranked* below = link.rank < parent->rank ? parent->left : parent->right) parent = below;
      attach(*parent, link.rank < parent->rank ? &Ranked::left : &Ranked::right, &link);
    }
    rise(link);
    if (!summarised_) return;
    Summary::update(*item(&link));
    resummarise(link.up);
  }

  [[gnu::noinline]] void erase_within(Ranked& link) {
    if (&link == first_) first_ = neighbour(link, &Ranked::right, &Ranked::left);
    if (&link == last_) last_ = neighbour(link, &Ranked::left, &Ranked::right);
    Ranked* const above = link.up;
    while (link.left != nullptr && link.right != nullptr) {
      rotate_up(weight(link.left) > weight(link.right) ? *link.left : *link.right);
    }
    replace(link, link.left != nullptr ? link.left : link.right);
    if (!summarised_) return;
    for (Ranked* rotated = link.up; rotated != above; rotated = rotated->up) Summary::update(*item(rotated));
    resummarise(above);
  }

  void rise(Ranked& link) {
    const std::uint64_t own = weight(&link);
    while (link.up != nullptr && weight(link.up) < own) {
      Ranked& sunk = *link.up;
      rotate_up(link);
      if (summarised_) Summary::update(*item(&sunk));
    }
  }

  void rotate_up(Ranked& link) {
    Ranked& parent = *link.up;
    replace(parent, &link);
    if (parent.left == &link) {
      attach(parent, &Ranked::left, link.right);
      attach(link, &Ranked::right, &parent);
    } else {
      attach(parent, &Ranked::right, link.left);
      attach(link, &Ranked::left, &parent);
    }
  }

  void replace(const Ranked& old, Ranked* link) {
    if (link != nullptr) link->up = old.up;
    if (old.up == nullptr) {
      root_ = link;
    } else {
      (old.up->left == &old ? old.up->left : old.up->right) = link;
    }
  }

  // Turns the chain into a treap. As each item is rotated up, the rest of the chain stays its right child.
  void balance() {
    chain_ = false;
    for (Ranked* link = first_; link != nullptr; link = link->right) rise(*link);
  }

  void summarise_all(Ranked* link) {  // NOLINT(misc-no-recursion): as deep as the treap
    if (link == nullptr) return;
    summarise_all(link->left);
    summarise_all(link->right);
    Summary::update(*item(link));
  }

  Ranked* root_ = nullptr;
  Ranked* first_ = nullptr;
  Ranked* last_ = nullptr;
  bool chain_ = true;
  bool summarised_ = false;
};

}  // namespace fairfeed::core

// The children of a node that have a job that could start, ordered by rank.
#pragma once

#include "core/ranked_heap.h"
#include "core/ranked_set.h"

namespace fairfeed::core {

/// With no limit above, a pick needs only the first child. So children that arrive in order stay in a linked
/// list, and the others go in a heap, which takes half the time of a treap. `root` moves them all into a
/// treap.
template <class Item, class Summary>
class ReadySet {
 public:
  [[nodiscard]] bool empty() const { return set_.empty() && heap_.empty(); }
  [[nodiscard]] bool is_summarised() const { return set_.is_summarised(); }

  [[nodiscard]] Item* first() const {
    Item* listed = set_.first();
    return heap_.empty() || (listed != nullptr && listed->rank < heap_.first().rank) ? listed
                                                                                     : &heap_.first();
  }

  /// Moves every item into the search tree, and returns that tree's root.
  Item* root() {
    while (!heap_.empty()) {
      Item& item = heap_.any();
      heap_.erase(item);
      set_.insert(item, item.rank);
    }
    return set_.root();
  }

  /// Returns the first item that does not rank before `rank`, or null.
  Item* first_from(Rank rank) {
    if (Item* front = first(); front == nullptr || !(front->rank < rank)) return front;
    Ranked* found = nullptr;
    for (Ranked* at = root(); at != nullptr;) at = at->rank < rank ? at->right : (found = at)->left;
    return static_cast<Item*>(found);
  }

  /// Visits `start`, which `first_from` has just returned, and the items that rank after it, in no set order.
  /// When `visit` returns false, the items that rank after that one may be skipped.
  template <class Visit>
  void visit_from(const Item& start, Visit visit) const {
    const Item* item = heap_.empty() ? &start : set_.first();
    while (item != nullptr && visit(*item)) item = RankedSet<Item, Summary>::after(*item);
    heap_.visit_from(0, visit);
  }

  [[gnu::always_inline]] void insert(Item& item, Rank rank) {
    if (!set_.would_break_chain(rank) || !heap_.try_insert(item, rank)) set_.insert(item, rank);
  }

  [[gnu::always_inline]] void erase(Item& item) {
    item.heap_id == not_in_a_heap ? set_.erase(item) : heap_.erase(item);
  }

  [[gnu::always_inline]] void rerank(Item& item, Rank rank) {
    if (item.rank == rank) return;
    if (item.heap_id != not_in_a_heap && set_.would_break_chain(rank)) return heap_.rerank(item, rank);
    if (item.heap_id == not_in_a_heap && !set_.is_chain()) return set_.rerank(item, rank);
    erase(item);
    insert(item, rank);
  }

  /// See RankedSet::resummarise and RankedSet::summarise.
  void resummarise(Item* item) { set_.resummarise(item); }
  void summarise_again() { set_.summarise_again(); }
  void summarise() {
    root();
    set_.summarise();
  }

 private:
  RankedSet<Item, Summary> set_;
  RankedHeap<Item> heap_;
};

}  // namespace fairfeed::core

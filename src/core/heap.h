// A binary heap whose items know their own position, so that any of them can move or leave in O(log n).
#pragma once

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

namespace fairfeed::core {

inline constexpr std::uint32_t not_in_heap = std::numeric_limits<std::uint32_t>::max();

/// `Item` has a member `std::uint32_t heap_index = not_in_heap`, and is in one heap at a time.
/// `Before` is a strict total order. The heap does not own its items.
template <class Item, class Before>
class Heap {
 public:
  [[nodiscard]] bool empty() const { return items_.empty(); }
  [[nodiscard]] Item* top() const { return items_.empty() ? nullptr : items_.front(); }
  [[nodiscard]] bool contains(const Item& item) const {
    return item.heap_index < items_.size() && items_[item.heap_index] == &item;
  }

  void push(Item& item) {
    assert(item.heap_index == not_in_heap);
    items_.push_back(&item);
    place(item, rise(item, items_.size() - 1));
  }

  void erase(Item& item) {
    assert(contains(item));
    Item& last = *items_.back();
    items_.pop_back();
    if (&last != &item) {
      place(last, item.heap_index);
      reorder(last);
    }
    item.heap_index = not_in_heap;
  }

  /// Call after changing what `Before` reads of `item`.
  void reorder(Item& item) { place(item, sink(item, rise(item, item.heap_index))); }

 private:
  void place(Item& item, std::size_t index) {
    items_[index] = &item;
    item.heap_index = static_cast<std::uint32_t>(index);
  }

  // rise and sink move the hole at `hole` to where `item` belongs, and return that position.
  std::size_t rise(const Item& item, std::size_t hole) {
    while (hole > 0 && Before{}(item, *items_[(hole - 1) / 2])) {
      place(*items_[(hole - 1) / 2], hole);
      hole = (hole - 1) / 2;
    }
    return hole;
  }

  std::size_t sink(const Item& item, std::size_t hole) {
    for (std::size_t child = 2 * hole + 1; child < items_.size(); child = 2 * hole + 1) {
      if (child + 1 < items_.size() && Before{}(*items_[child + 1], *items_[child])) ++child;
      if (!Before{}(*items_[child], item)) break;
      place(*items_[child], hole);
      hole = child;
    }
    return hole;
  }

  std::vector<Item*> items_;
};

}  // namespace fairfeed::core

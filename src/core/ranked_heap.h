// A binary min-heap of ranked items. It copies the ranks into one array, so sifting reads no other items.
#pragma once

#include <algorithm>
#include <cstdint>
#include <new>
#include <vector>

#include "core/ranked_set.h"
#include "core/units.h"

namespace fairfeed::core {

inline constexpr std::uint32_t not_in_a_heap = UINT32_MAX;

/// `Item` must derive from Ranked, and have the member `std::uint32_t heap_id = not_in_a_heap`.
template <class Item>
class RankedHeap {
 public:
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] Item& first() const { return *first_; }
  [[nodiscard]] Item& any() const { return *items_[entries_[size_ - 1].id]; }

  /// Inserts `item`. Returns false, and changes nothing, if memory runs out.
  bool try_insert(Item& item, Rank rank) noexcept {
    if (size_ == entries_.size() && !try_to_grow()) return false;
    item.rank = rank;
    item.heap_id = entries_[size_].id;
    items_[item.heap_id] = &item;
    rise(size_++, entry_for(item));
    return true;
  }

  void erase(Item& item) noexcept {
    const std::uint32_t id = std::exchange(item.heap_id, not_in_a_heap);
    const Entry last = std::exchange(entries_[--size_], Entry{.id = id});
    if (last.id != id) rise(sink(places_[id]), last);
    if (empty() && entries_.size() > always_kept) *this = {};
  }

  void rerank(Item& item, Rank rank) noexcept {
    const bool rises = rank < std::exchange(item.rank, rank);
    rise(rises ? places_[item.heap_id] : sink(places_[item.heap_id]), entry_for(item));
  }

  /// Visits the item at index `place` and, if `visit` returns true, its descendants in the same way.
  template <class Visit>
  void visit_from(std::size_t place, Visit& visit) const {  // NOLINT(misc-no-recursion): as deep as the heap
    if (place >= size_ || !visit(*items_[entries_[place].id])) return;
    visit_from(2 * place + 1, visit);
    visit_from(2 * place + 2, visit);
  }

 private:
  static constexpr std::size_t always_kept = 4'096;

  struct Entry {
    Int128 major = 0;
    std::uint64_t tie = 0;
    std::uint32_t id = 0;

    // Compares by subtracting with a borrow, as a branch would be mispredicted. No rank is near overflow.
    friend bool operator<(const Entry& a, const Entry& b) {
      return a.major - (a.tie < b.tie ? 1 : 0) < b.major;
    }
  };

  static Entry entry_for(const Item& item) {
    return {Int128{item.rank.high} * (Int128{1} << 64U) + item.rank.low, item.rank.tie, item.heap_id};
  }

  bool try_to_grow() noexcept try {
    items_.resize(size_ + 1);
    places_.resize(size_ + 1);
    entries_.push_back({.id = static_cast<std::uint32_t>(size_)});
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }

  void put(std::size_t place, const Entry& entry) {
    entries_[place] = entry;
    places_[entry.id] = static_cast<std::uint32_t>(place);
  }

  // Moves a hole down to a leaf and returns its index. The entry that will fill it usually belongs near
  // there.
  std::size_t sink(std::size_t hole) {
    const std::size_t size = size_;
    for (std::size_t child = 0; (child = 2 * hole + 1) < size; hole = child) {
      if (4 * child + 10 < size) {
        for (const std::size_t ahead : {3U, 5U, 7U, 9U}) __builtin_prefetch(&entries_[4 * child + ahead]);
      }
      if (child + 1 < size) child += static_cast<std::size_t>(entries_[child + 1] < entries_[child]);
      put(hole, entries_[child]);
    }
    return hole;
  }

  void rise(std::size_t hole, const Entry& entry) {
    for (; hole > 0 && entry < entries_[(hole - 1) / 2]; hole = (hole - 1) / 2)
      put(hole, entries_[(hole - 1) / 2]);
    put(hole, entry);
    first_ = items_[entries_[0].id];
  }

  std::size_t size_ = 0;
  Item* first_ = nullptr;
  std::vector<Entry> entries_;         // the heap; the entries past size_ hold the free ids
  std::vector<std::uint32_t> places_;  // by id: the index in entries_
  std::vector<Item*> items_;           // by id
};

}  // namespace fairfeed::core

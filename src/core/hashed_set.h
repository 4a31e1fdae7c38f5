// An intrusive hash table. It costs 12 bytes inside each item, and 4 to 8 bytes of buckets per item.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <string_view>
#include <utility>
#include <vector>

#include "core/units.h"

namespace fairfeed::core {

inline std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  const UInt128 product = UInt128{hash ^ value} * 0x9E3779B97F4A7C15U;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64U);
}

/// Packs up to 8 bytes into one number. Two texts of the same size are equal if their numbers are.
inline std::uint64_t packed(const char* text, std::size_t size) {
  const auto load = [&](std::size_t at) -> std::uint64_t {
    std::uint32_t word = 0;
    std::memcpy(&word, text + at, sizeof word);
    return word;
  };
  if (size >= 4) return load(0) << 32U | load(size - 4);
  std::uint64_t bytes = 0;
  for (std::size_t i = 0; i < size; ++i) bytes = bytes << 8U | static_cast<unsigned char>(text[i]);
  return bytes;
}

// Short keys are the usual case: they take one multiplication to hash, and no call to compare.

inline std::uint64_t mix(std::uint64_t hash, std::string_view text) {
  hash = std::rotl(hash, 32) + text.size() * 0x2545F4914F6CDD1DU;
  for (; text.size() > 8; text.remove_prefix(8)) hash = mix(hash, packed(text.data(), 8));
  return mix(hash, packed(text.data(), text.size()));
}

inline bool same_text(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  return a.size() > 8 ? a == b : packed(a.data(), a.size()) == packed(b.data(), a.size());
}

/// `Item` must have the members `std::uint32_t hash`, whose low bits pick its bucket, and `Item* chain`. The
/// set does not own its items. Only its constructor throws: if it cannot allocate more buckets, its chains
/// grow longer instead.
template <class Item>
class HashedSet {
 public:
  [[nodiscard]] std::size_t size() const { return size_; }

  /// Returns the first item with this hash for which `matches` is true, or null.
  template <class Matches>
  Item* find(std::uint32_t hash, Matches matches) const {
    Item* item = buckets_[bucket_of(hash)];
    while (item != nullptr && (item->hash != hash || !matches(*item))) item = item->chain;
    return item;
  }

  void insert(Item& item, std::uint32_t hash) {
    ++size_;
    if (size_ > grow_above_) rehash(buckets_.size() * 2);
    item.hash = hash;
    link(item);
  }

  void erase(Item& item) {
    Item** at = &buckets_[bucket_of(item.hash)];
    while (*at != &item) at = &(*at)->chain;
    *at = item.chain;
    if (--size_ < shrink_below_) rehash(buckets_.size() / 4);
  }

  /// Calls `visit` on every item. `visit` may free the item, provided that the set is not used again.
  template <class Visit>
  void for_each(Visit visit) const {
    for (Item* item : buckets_) {
      while (item != nullptr) visit(*std::exchange(item, item->chain));
    }
  }

 private:
  static constexpr std::size_t roomy_up_to = 8'192;  // buckets; a smaller table is kept sparse, for speed

  [[nodiscard]] std::size_t bucket_of(std::uint32_t hash) const { return hash & mask_; }

  void link(Item& item) { item.chain = std::exchange(buckets_[bucket_of(item.hash)], &item); }

  [[gnu::noinline]] void rehash(std::size_t buckets) {
    std::vector<Item*> old;
    try {
      old = std::exchange(buckets_, std::vector<Item*>(buckets));
    } catch (const std::bad_alloc&) {
      return;
    }
    mask_ = buckets_.size() - 1;
    grow_above_ = buckets_.size() < roomy_up_to ? buckets_.size() / 8 : buckets_.size() * 2;
    shrink_below_ = buckets_.size() > roomy_up_to ? buckets_.size() / 16 : 0;
    for (Item* item : old) {
      while (item != nullptr) link(*std::exchange(item, item->chain));
    }
  }

  std::size_t mask_ = 7;
  std::vector<Item*> buckets_ = std::vector<Item*>(8);
  std::size_t size_ = 0;
  std::size_t grow_above_ = 2;
  std::size_t shrink_below_ = 0;
};

}  // namespace fairfeed::core

// A hash table that lives inside its items: 12 bytes in each, and 4 to 8 more for its share of the buckets.
#pragma once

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

/// Short keys are the usual case, and take one multiplication.
inline std::uint64_t mix(std::uint64_t hash, std::string_view text) {
  const auto load = [&]<class Word>(Word word, std::size_t at) -> std::uint64_t {
    std::memcpy(&word, text.data() + at, sizeof word);
    return word;
  };
  hash += text.size();
  for (; text.size() > 8; text.remove_prefix(8)) hash = mix(hash, load(std::uint64_t{}, 0));
  if (text.size() >= 4) {
    return mix(hash, load(std::uint32_t{}, 0) << 32U | load(std::uint32_t{}, text.size() - 4));
  }
  std::uint64_t tail = 0;
  for (const char byte : text) tail = (tail | static_cast<unsigned char>(byte)) << 8U;
  return mix(hash, tail);
}

/// `Item` has the members `std::uint32_t hash` and `Item* chain`. The set does not own its items, and never
/// throws once made: if it cannot get more buckets it makes do with longer chains.
template <class Item>
class HashedSet {
 public:
  [[nodiscard]] std::size_t size() const { return size_; }

  /// The first item with this hash for which `matches` is true.
  template <class Matches>
  Item* find(std::uint32_t hash, Matches matches) const {
    Item* item = buckets_[bucket_of(hash)];
    while (item != nullptr && (item->hash != hash || !matches(*item))) item = item->chain;
    return item;
  }

  void insert(Item& item, std::uint32_t hash) {
    ++size_;
    if (size_ > (size_ < roomy_up_to ? buckets_.size() / 2 : buckets_.size() * 2)) rehash(bits_ + 1);
    item.hash = hash;
    link(item);
  }

  void erase(Item& item) {
    Item** at = &buckets_[bucket_of(item.hash)];
    while (*at != &item) at = &(*at)->chain;
    *at = item.chain;
    if (--size_ < buckets_.size() / 16 && buckets_.size() > 2 * roomy_up_to) rehash(bits_ - 2);
  }

  /// `visit` may free the item, if the set is not used again.
  template <class Visit>
  void for_each(Visit visit) const {
    for (Item* item : buckets_) {
      while (item != nullptr) visit(*std::exchange(item, item->chain));
    }
  }

 private:
  static constexpr std::size_t roomy_up_to = 4'096;  // below this, speed is worth more than the bytes

  // Ids that count up stay side by side, which is kind to the cache, and those with a stride are spread.
  [[nodiscard]] std::size_t bucket_of(std::uint32_t hash) const {
    return (hash + (std::uint64_t{hash >> bits_} * 0x9E3779B97F4A7C15U >> 32U)) & mask_;
  }

  void link(Item& item) { item.chain = std::exchange(buckets_[bucket_of(item.hash)], &item); }

  [[gnu::noinline]] void rehash(unsigned bits) {
    std::vector<Item*> old;
    try {
      old = std::exchange(buckets_, std::vector<Item*>(std::size_t{1} << bits));
    } catch (const std::bad_alloc&) {
      return;
    }
    bits_ = bits;
    mask_ = buckets_.size() - 1;
    for (Item* item : old) {
      while (item != nullptr) link(*std::exchange(item, item->chain));
    }
  }

  unsigned bits_ = 3;
  std::size_t mask_ = 7;
  std::vector<Item*> buckets_ = std::vector<Item*>(8);
  std::size_t size_ = 0;
};

}  // namespace fairfeed::core

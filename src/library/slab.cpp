#include "library/slab.h"

#include <algorithm>
#include <functional>

namespace fairfeed::library {
namespace {

constexpr std::size_t largest_chunk = std::size_t{64} * 1024;
// Bytes; lets a small queue refill with no allocation.
constexpr std::size_t always_kept = std::size_t{256} * 1024;

}  // namespace

Slab::~Slab() {
  for (const Chunk& chunk : chunks_) ::operator delete(chunk.start, alignment_);
}

void Slab::grow() {
  const std::size_t records = std::max<std::size_t>(std::min(capacity_ + 8, largest_chunk / size_), 1);
  if (chunks_.size() == chunks_.capacity()) chunks_.reserve(2 * chunks_.size() + 1);
  auto* start = static_cast<std::byte*>(::operator new(records* size_, alignment_));
  chunks_.push_back({start, records});
  for (std::size_t i = records; i-- > 0;) free_ = new (start + i * size_) Free{free_};
  capacity_ += records;
  if (capacity_ * size_ > always_kept) shrink_below_ = used_ / 8 + 1;
}

// Frees the chunks that are wholly free. It runs each time use falls eightfold, which pays for the walk.
void Slab::shrink() noexcept {
  shrink_below_ = used_ == 0 ? 0 : used_ / 8 + 1;
  std::ranges::sort(chunks_, std::less{}, &Chunk::start);
  const auto chunk_of = [&](Free* record) -> Chunk& {
    return *std::prev(
        std::ranges::upper_bound(chunks_, reinterpret_cast<std::byte*>(record), std::less{}, &Chunk::start));
  };
  for (Chunk& chunk : chunks_) chunk.free = 0;
  for (Free* record = free_; record != nullptr; record = record->next) ++chunk_of(record).free;

  const auto goes = [](const Chunk& chunk) { return chunk.free == chunk.records; };
  for (Chunk& chunk : chunks_) {
    if (goes(chunk) && (capacity_ - chunk.records) * size_ < always_kept) chunk.free = 0;
    if (goes(chunk)) capacity_ -= chunk.records;
  }
  for (Free** link = &free_; *link != nullptr;) {
    if (goes(chunk_of(*link))) {
      *link = (*link)->next;
    } else {
      link = &(*link)->next;
    }
  }
  for (const Chunk& chunk : chunks_) {
    if (goes(chunk)) ::operator delete(chunk.start, alignment_);
  }
  std::erase_if(chunks_, goes);
}

}  // namespace fairfeed::library

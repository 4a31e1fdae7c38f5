// An allocator for many records of one size. It adds no header to a record, and reuses freed records.
#pragma once

#include <cstddef>
#include <new>
#include <utility>
#include <vector>

namespace fairfeed::library {

class Slab {
 public:
  /// `size` must be a multiple of `alignment`, and at least the size of a pointer.
  Slab(std::size_t size, std::size_t alignment) : size_(size), alignment_{alignment} {}
  Slab(const Slab&) = delete;
  Slab& operator=(const Slab&) = delete;
  ~Slab();

  void* take() {
    if (free_ == nullptr) grow();
    ++used_;
    return std::exchange(free_, free_->next);
  }

  void give_back(void* record) noexcept {
    free_ = new (record) Free{free_};
    if (--used_ < shrink_below_) shrink();
  }

  [[nodiscard]] std::size_t used() const { return used_; }

 private:
  struct Free {
    Free* next;
  };
  struct Chunk {
    std::byte* start;
    std::size_t records;
    std::size_t free = 0;  // the number of free records; valid only during `shrink`
  };

  void grow();
  void shrink() noexcept;

  std::size_t size_;
  std::align_val_t alignment_;
  Free* free_ = nullptr;
  std::size_t used_ = 0;
  std::size_t capacity_ = 0;
  std::size_t shrink_below_ = 0;
  std::vector<Chunk> chunks_;
};

}  // namespace fairfeed::library

// The least that any job in a subtree needs, so that a search can skip a subtree in which none can fit.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "core/shape.h"

namespace fairfeed::core {

/// The shapes that have no smaller one beside them. The least of each resource would not do: jobs of
/// (4 CPUs, 1 GPU) and (16 CPUs, 0 GPUs) would pass for one of (4, 0), and be searched through in vain.
///
/// If there are too many, it is *loose*: it keeps only a shape with the least of each of the first resources.
class Needs {
 public:
  static constexpr std::size_t capacity = 7;

  Needs() : Needs(no_demand()) {}
  explicit Needs(const Shape& shape) : shapes_{&shape} {}

  [[nodiscard]] std::span<const Shape* const> shapes() const { return {shapes_.data(), size_}; }
  [[nodiscard]] bool is_loose() const { return loose_; }

  /// No job needs less of it than this.
  [[nodiscard]] Amount least(ResourceId id) const;

  void add(const Needs& other) {
    if (other.size_ > 1 || other.loose_ || other.shapes_[0] != shapes_[0]) merge(other);
  }

  friend bool operator==(const Needs& a, const Needs& b) {
    return a.size_ == b.size_ && a.loose_ == b.loose_ && a.shapes_[0] == b.shapes_[0] &&
           (a.size_ == 1 || std::ranges::equal(a.shapes(), b.shapes()));
  }

 private:
  void merge(const Needs& other);

  std::uint8_t size_ = 1;
  bool loose_ = false;
  std::array<const Shape*, capacity> shapes_;
};

}  // namespace fairfeed::core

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
/// If there are too many it is *loose*, and does keep only the least of the estimate and of the first
/// resources.
class Needs {
 public:
  Needs() : Needs(no_demand()) {}
  explicit Needs(const Shape& shape) : shapes_{&shape} {}

  [[nodiscard]] std::span<const Shape* const> shapes() const { return {shapes_.data(), size_}; }
  [[nodiscard]] bool is_loose() const { return fit_ != Fit::exact; }

  /// Of a loose one: makes `least` a shape that needs no more than any job does. False if the jobs differ in
  /// their shared pools, so that those of `least` mean nothing.
  bool corner(Shape& least) const;

  void add(const Needs& other) {
    if (other.size_ > 1 || other.is_loose() || other.shapes_[0] != shapes_[0]) merge(other);
  }

  /// Without the shapes that fail `test`, which any larger shape must fail too, and some shape must pass.
  template <class Test>
  [[nodiscard]] Needs only(Test test) const {
    Needs kept = *this;
    if (is_loose()) return kept;
    const auto* end = std::copy_if(shapes().begin(), shapes().end(), kept.shapes_.data(), test);
    kept.size_ = static_cast<std::uint8_t>(end - kept.shapes_.data());
    return kept;
  }

  friend bool operator==(const Needs& a, const Needs& b) {
    return a.size_ == b.size_ && a.fit_ == b.fit_ && a.shapes_[0] == b.shapes_[0] &&
           (a.size_ == 1 || std::ranges::equal(a.shapes(), b.shapes()));
  }

 private:
  enum class Fit : std::uint8_t { exact, loose, loose_with_mixed_pools };
  static constexpr std::size_t capacity = 7;

  void merge(const Needs& other);

  std::uint8_t size_ = 1;
  Fit fit_ = Fit::exact;
  std::array<const Shape*, capacity> shapes_;
};

}  // namespace fairfeed::core

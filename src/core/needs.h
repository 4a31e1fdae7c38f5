// The least that any job in a subtree needs, so that a search can skip a subtree in which none can fit.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "core/shape.h"

namespace fairfeed::core {

/// The minimal shapes of a subtree: those for which it has no smaller shape. A minimum for each resource
/// would be too weak: jobs of (4 CPUs, 1 GPU) and (16 CPUs, 0 GPUs) would look like (4, 0), and be searched
/// in vain.
///
/// With more than seven minimal shapes, the set becomes *loose*. It then keeps only the shapes that have the
/// shortest estimate and the smallest amount of each of the first six resources.
class Needs {
 public:
  Needs() : Needs(no_demand()) {}
  explicit Needs(const Shape& shape) : shapes_{&shape} {}

  [[nodiscard]] std::span<const Shape* const> shapes() const { return {shapes_.data(), size_}; }
  [[nodiscard]] bool is_loose() const { return fit_ != Fit::exact; }

  /// For a loose set, fills `least` with a shape that needs no more than any of the jobs. Returns false if
  /// the jobs use different shared pools, in which case `least.pools` is meaningless.
  bool corner(Shape& least) const;

  void add(const Needs& other) {
    if (other.size_ > 1 || other.is_loose() || other.shapes_[0] != shapes_[0]) merge(other);
  }

  /// Returns a copy without the shapes that fail `test`, or an unchanged copy of a loose set. If a shape
  /// fails, every larger shape must fail too. At least one shape must pass.
  template <class Test>
  [[nodiscard]] Needs only(Test test) const {
    Needs kept = *this;
    if (is_loose()) return kept;
    const auto* end = std::copy_if(shapes().begin(), shapes().end(), kept.shapes_.data(), test);
    kept.size_ = static_cast<std::uint8_t>(end - kept.shapes_.data());
    return kept;
  }

  friend bool operator==(const Needs& a, const Needs& b) {
    return a.size_ == b.size_ && a.fit_ == b.fit_ && a.loose_classes_ == b.loose_classes_ &&
           a.shapes_[0] == b.shapes_[0] && (a.size_ == 1 || std::ranges::equal(a.shapes(), b.shapes()));
  }

 private:
  enum class Fit : std::uint8_t { exact, loose, loose_with_mixed_pools };
  static constexpr std::size_t capacity = 7;

  [[nodiscard]] std::uint32_t classes() const;
  void merge(const Needs& other);

  std::uint8_t size_ = 1;
  Fit fit_ = Fit::exact;
  std::uint32_t loose_classes_ = 0;  // of a loose set, the Shape::classes of all its jobs
  std::array<const Shape*, capacity> shapes_;
};

}  // namespace fairfeed::core

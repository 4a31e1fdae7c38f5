#include "core/needs.h"

namespace fairfeed::core {
namespace {

const Shape* least_in(std::span<const Shape* const> shapes, ResourceId id) {
  return *std::ranges::min_element(shapes, {}, [id](const Shape* shape) { return (*shape)[id]; });
}

}  // namespace

Amount Needs::least(ResourceId id) const {
  return loose_ && id >= capacity ? 0 : (*least_in(shapes(), id))[id];
}

void Needs::merge(const Needs& other) {
  std::array<const Shape*, 2 * capacity> least{};
  auto* end = std::ranges::copy(shapes(), least.data()).out;
  for (const Shape* shape : other.shapes()) {
    if (std::any_of(least.data(), end, [&](const Shape* kept) { return kept->is_within(*shape); })) continue;
    end = std::remove_if(least.data(), end, [&](const Shape* kept) { return shape->is_within(*kept); });
    *end++ = shape;
  }

  const std::span<const Shape* const> all{least.data(), end};
  loose_ = loose_ || other.loose_ || all.size() > capacity;
  size_ = 0;
  for (std::size_t i = 0; i < (loose_ ? capacity : all.size()); ++i) {
    const Shape* shape = loose_ ? least_in(all, i) : all[i];
    if (!loose_ || std::ranges::find(shapes(), shape) == shapes().end()) shapes_.at(size_++) = shape;
  }
}

}  // namespace fairfeed::core

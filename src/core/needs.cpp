#include "core/needs.h"

namespace fairfeed::core {
namespace {

using ShapeList = std::span<const Shape* const>;

const Shape* least_in(ShapeList shapes, ResourceId id) {
  return *std::ranges::min_element(shapes, {}, [id](const Shape* shape) { return (*shape)[id]; });
}

const Shape* shortest_in(ShapeList shapes) { return *std::ranges::min_element(shapes, {}, &Shape::estimate); }

}  // namespace

bool Needs::corner(Shape& least) const {
  least.demand.clear();
  for (ResourceId id = 0; id < capacity - 1; ++id) least.demand.push_back((*least_in(shapes(), id))[id]);
  while (!least.demand.empty() && least.demand.back() == 0) least.demand.pop_back();
  least.estimate = shortest_in(shapes())->estimate;
  least.may_borrow = least.has_any_handler = true;
  least.classes = loose_classes_;
  least.pools = shapes_[0]->pools;
  return fit_ == Fit::loose;
}

std::uint32_t Needs::classes() const {
  std::uint32_t all = loose_classes_;
  for (const Shape* shape : shapes()) all |= shape->classes;
  return all;
}

void Needs::merge(const Needs& other) {
  if (size_ == 1 && other.size_ == 1 && !is_loose() && !other.is_loose()) {  // the usual case
    if (shapes_[0]->stands_for(*other.shapes_[0])) return;
    if (other.shapes_[0]->stands_for(*shapes_[0])) size_ = 0;
    shapes_[size_++] = other.shapes_[0];
    return;
  }

  std::array<const Shape*, 2 * capacity> least{};
  auto* end = std::ranges::copy(shapes(), least.data()).out;
  for (const Shape* shape : other.shapes()) {
    if (std::any_of(least.data(), end, [&](const Shape* kept) { return kept->stands_for(*shape); })) continue;
    end = std::remove_if(least.data(), end, [&](const Shape* kept) { return shape->stands_for(*kept); });
    *end++ = shape;
  }

  const ShapeList all{least.data(), end};
  fit_ = std::max({fit_, other.fit_, all.size() > capacity ? Fit::loose : Fit::exact});
  if (is_loose()) loose_classes_ = classes() | other.classes();
  size_ = 0;
  const auto keep = [&](const Shape* shape) {
    if (std::ranges::find(shapes(), shape) == shapes().end()) shapes_.at(size_++) = shape;
  };
  if (!is_loose()) {
    for (const Shape* shape : all) keep(shape);
    return;
  }
  if (std::ranges::any_of(all, [&](const Shape* shape) { return shape->pools != all.front()->pools; })) {
    fit_ = Fit::loose_with_mixed_pools;
  }
  keep(shortest_in(all));
  for (ResourceId id = 0; id < capacity - 1; ++id) keep(least_in(all, id));
}

}  // namespace fairfeed::core

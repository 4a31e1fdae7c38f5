#include "core/shape.h"

#include <cassert>
#include <utility>

#include "core/limits.h"

namespace fairfeed::core {

const Shape& no_demand() {
  static const Shape none;
  return none;
}

Shapes::~Shapes() {
  shapes_.for_each([](Shape& shape) { delete &shape; });
}

ResourceId Shapes::id_of(std::string_view name) {
  if (const auto found = ids_.find(name); found != ids_.end()) return found->second;
  names_.emplace_back(name);
  return ids_[names_.back()] = names_.size() - 1;
}

ResourceId Shapes::id_of_need(std::string_view name) {
  if (const auto found = needs_.find(name); found != needs_.end()) return found->second;
  names_.push_back(std::string{name} + " of a worker");
  return needs_[std::string{name}] = names_.size() - 1;
}

std::optional<ResourceId> Shapes::find(std::string_view name) const {
  const auto found = ids_.find(name);
  return found == ids_.end() ? std::nullopt : std::optional{found->second};
}

Resources Shapes::named(const std::vector<Amount>& amounts) const {
  Resources all;
  for (ResourceId id = 0; id < amounts.size(); ++id) {
    if (amounts[id] != 0) all.set(names_[id], from_amount(amounts[id]));
  }
  return all;
}

Shape& Shapes::use(const Shape& like) {
  std::uint64_t hash = mix(0, static_cast<std::uint64_t>(like.estimate.count()));
  for (const Amount amount : like.demand) hash = mix(hash + 1, static_cast<std::uint64_t>(amount));
  for (const Limit* pool : like.pools) hash = mix(hash, reinterpret_cast<std::uintptr_t>(pool));
  if (!like.handler.empty()) hash = mix(hash, like.handler);

  Shape* shape =
      shapes_.find(static_cast<std::uint32_t>(hash), [&](const Shape& kept) { return kept == like; });
  if (shape == nullptr) {
    spares_.reserve(limits::spare_nodes);
    if (spares_.empty()) spares_.push_back(std::make_unique<Shape>());
    *spares_.back() = like;
    spares_.back()->named = named(like.demand);
    spares_.back()->takers = 0;
    for (const auto& [handlers, takers] : handler_sets_) {
      if (handlers->has(like.handler)) spares_.back()->takers += takers.number;
    }
    classify(*spares_.back());
    shape = spares_.back().release();
    spares_.pop_back();
    shapes_.insert(*shape, static_cast<std::uint32_t>(hash));
  }
  ++shape->users;
  return *shape;
}

void Shapes::count_machine_with(const HandlerSet& handlers, int sign) {
  Takers& takers = handler_sets_[&handlers];
  if (takers.machines == 0) {
    takers.serial = ++sets_seen_;
    takers.number = mix(mix(1, static_cast<std::uint64_t>(takers.serial)), 1);
  }
  takers.machines += sign;
  assert(takers.machines >= 0);
  if (takers.machines != (sign > 0 ? 1 : 0)) return;
  shapes_.for_each([&](Shape& shape) {
    if (handlers.has(shape.handler)) shape.takers += sign > 0 ? takers.number : -takers.number;
  });
  if (sign < 0) handler_sets_.erase(&handlers);
  takers_changed_ = true;
  class_of_takers_.clear();
  for (auto& [other, its] : handler_sets_) its.classes = 0;
  shapes_.for_each([this](Shape& shape) { classify(shape); });
}

// Each set is asked about a class only when its first shape appears.
void Shapes::classify(Shape& shape) {
  if (handler_sets_.empty()) return;
  const auto [known, is_new] =
      class_of_takers_.try_emplace(shape.takers, 1U << (class_of_takers_.size() % 32));
  shape.classes = known->second;
  if (!is_new) return;
  for (auto& [handlers, takers] : handler_sets_)
    takers.classes |= handlers->has(shape.handler) ? shape.classes : 0;
}

void Shapes::release(Shape& shape) {
  if (--shape.users > 0) return;
  shapes_.erase(shape);
  std::unique_ptr<Shape> unused{&shape};
  if (spares_.size() < spares_.capacity()) spares_.push_back(std::move(unused));
}

}  // namespace fairfeed::core

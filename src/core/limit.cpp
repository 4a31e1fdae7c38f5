#include "core/limit.h"

#include <functional>

namespace fairfeed::core {
namespace {

// A job with no estimate might end at once, so nothing may count on its running longer.
Time expected_end(const Shape& shape, Time taken) {
  return shape.estimate == endless ? taken : taken + shape.estimate;
}

}  // namespace

Limit::Limit(Node& node, const OwnLimit& rule, Shapes& shapes)
    : shapes_(shapes), backfill_(rule.backfill), owner_(&node) {
  for (const auto& [name, amount] : rule.capacity) stocks_.push_back({shapes.id_of(name), to_amount(amount)});
}

Limit::Limit(const SharedLimit& rule, Shapes& shapes, detail::PoolListener& listener)
    : shapes_(shapes),
      backfill_(rule.backfill),
      pool_(rule.pool),
      listener_(&listener),
      serial_(detail::PoolListener::serial_of(*pool_)) {
  for (const std::string& name : pool_->resources()) stocks_.push_back({shapes.id_of(name)});
  read_pool();
  resized_ = false;
  listener.listen_to(*pool_);
}

Limit::~Limit() {
  if (pool_) listener_->leave(*pool_);
}

void Limit::plan(const Shape& head_shape, bool is_overdue, Time now) {
  if (backfill_.mode == Backfill::Mode::easy) return look_ahead(head_shape, now);
  for (Stock& stock : stocks_) {
    stock.spare = is_overdue ? std::max<Amount>(stock.free() - head_shape[stock.id], 0) : stock.free();
  }
}

// EASY backfill (Lifka, 1995): find when enough running jobs will have ended for the head to fit. A job may
// pass the head if it will end by then, or if it fits in what the head will leave free.
void Limit::look_ahead(const Shape& head_shape, Time now) {
  const auto head_fits = [&] {
    return all([&](const Stock& stock) { return head_shape[stock.id] <= std::max<Amount>(stock.spare, 0); });
  };
  for (Stock& stock : stocks_) stock.spare = stock.capacity - stock.used;
  Time start = Time::min();
  // NOLINTNEXTLINE(modernize-loop-convert): Clang 14 cannot compile the views of libstdc++ 12
  for (auto ending = endings_.rbegin(); ending != endings_.rend(); ++ending) {
    if (ending->expected > start && head_fits()) break;
    start = ending->expected;
    for (Stock& stock : stocks_) stock.spare += (*ending->shape)[stock.id];
  }
  window_ = head_fits() && start > now ? start - now : Duration{-1};
  for (Stock& stock : stocks_) stock.spare = std::max<Amount>(stock.spare - head_shape[stock.id], 0);
}

void Limit::resize(const Resources& capacity) {
  for (Stock& stock : stocks_) {
    const std::string& name = shapes_.name_of(stock.id);
    if (capacity.contains(name)) stock.capacity = to_amount(capacity[name]);
  }
}

void Limit::read_pool() {
  for (Stock& stock : stocks_) {
    const Amount capacity = capacity_now(stock);
    if (std::exchange(stock.capacity, capacity) != capacity) resized_ = true;
    stock.used = capacity - std::min(to_amount(pool_->available(shapes_.name_of(stock.id))), capacity);
  }
}

Amount Limit::capacity_now(const Stock& stock) const {
  return pool_ ? to_amount(pool_->capacity(shapes_.name_of(stock.id))) : stock.capacity;
}

void Limit::reserve() {
  if (backfill_.mode == Backfill::Mode::easy && endings_.size() == endings_.capacity()) {
    endings_.reserve(2 * endings_.size() + 1);
  }
}

void Limit::take(const Shape& shape, Time now) {
  for (Stock& stock : stocks_) stock.used += shape[stock.id];
  if (backfill_.mode != Backfill::Mode::easy) return;
  const Time expected = expected_end(shape, now);
  endings_.insert(std::ranges::upper_bound(endings_, expected, std::greater{}, &Ending::expected),
                  {expected, &shape});
}

void Limit::give_back(const Shape& shape, Time taken) {
  for (Stock& stock : stocks_) stock.used -= shape[stock.id];
  if (pool_) return_to_pool(shape);
  if (backfill_.mode != Backfill::Mode::easy) return;
  const auto same_time =
      std::ranges::lower_bound(endings_, expected_end(shape, taken), std::greater{}, &Ending::expected);
  endings_.erase(std::ranges::find(same_time, endings_.end(), &shape, &Ending::shape));
}

}  // namespace fairfeed::core

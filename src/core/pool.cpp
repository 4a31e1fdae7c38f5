// The pools that nodes and schedulers share.
#include <algorithm>
#include <atomic>
#include <map>
#include <stdexcept>

#include "core/amount.h"
#include "core/pool_listener.h"
#include "fairfeed/resources.h"

namespace fairfeed {

using core::Amount;

ResourcePool::ResourcePool() {
  static std::atomic<std::uint64_t> pools_made;
  serial_ = pools_made++;
}

void ResourcePool::tell_all_but(const detail::PoolListener* silent) const noexcept {
  const std::lock_guard lock{mutex_};
  for (const detail::PoolListener* listener : listeners_) {
    if (listener != silent) listener->wake();
  }
}

void detail::PoolListener::listen_to(ResourcePool& pool) {
  const std::lock_guard lock{pool.mutex_};
  if (wake_) pool.listeners_.push_back(this);
}

void detail::PoolListener::leave(ResourcePool& pool) {
  const std::lock_guard lock{pool.mutex_};
  std::erase(pool.listeners_, this);
}

void detail::PoolListener::give_back(ResourcePool& pool, const Resources& demand) const {
  pool.give_back(demand);
  pool.tell_all_but(this);
}

class SharedPool::State final : public ResourcePool {
 public:
  explicit State(const Resources& capacity) {
    core::check_amounts(capacity);
    for (const auto& [name, amount] : capacity) stocks_[name].capacity = core::to_amount(amount);
  }

  [[nodiscard]] std::vector<std::string> resources() const override {
    std::vector<std::string> names;
    names.reserve(stocks_.size());
    for (const auto& [name, stock] : stocks_) names.push_back(name);
    return names;
  }

  [[nodiscard]] double capacity(std::string_view resource) const noexcept override {
    return core::from_amount(stock_of(resource).capacity);
  }

  [[nodiscard]] double available(std::string_view resource) const noexcept override {
    return core::from_amount(stock_of(resource).free());
  }

  bool try_take(const Resources& demand) noexcept override {
    const std::lock_guard lock{stock_mutex_};
    for (const auto& [name, stock] : stocks_) {
      if (core::to_amount(demand[name]) > stock.free()) return false;
    }
    for (auto& [name, stock] : stocks_) stock.used += core::to_amount(demand[name]);
    return true;
  }

  void give_back(const Resources& demand) noexcept override {
    const std::lock_guard lock{stock_mutex_};
    for (auto& [name, stock] : stocks_) stock.used -= core::to_amount(demand[name]);
  }

  void resize(const Resources& capacity) {
    core::check_amounts(capacity);
    for (const auto& [name, amount] : capacity) {
      if (!stocks_.contains(name)) throw std::invalid_argument("the pool has no resource \"" + name + "\"");
    }
    {
      const std::lock_guard lock{stock_mutex_};
      for (const auto& [name, amount] : capacity) stocks_.at(name).capacity = core::to_amount(amount);
    }
    changed();
  }

 private:
  struct Stock {
    Amount capacity = 0;
    Amount used = 0;

    [[nodiscard]] Amount free() const { return std::max<Amount>(capacity - used, 0); }
  };

  [[nodiscard]] Stock stock_of(std::string_view resource) const {
    const std::lock_guard lock{stock_mutex_};
    const auto found = stocks_.find(resource);
    return found == stocks_.end() ? Stock{} : found->second;
  }

  mutable std::mutex stock_mutex_;
  std::map<std::string, Stock, std::less<>> stocks_;  // the names never change
};

SharedPool::SharedPool(const Resources& capacity) : state_(std::make_shared<State>(capacity)) {}

void SharedPool::resize(const Resources& capacity) { state_->resize(capacity); }

Resources SharedPool::capacity() const {
  Resources all;
  for (const std::string& name : state_->resources()) all.set(name, state_->capacity(name));
  return all;
}

Resources SharedPool::available() const {
  Resources all;
  for (const std::string& name : state_->resources()) all.set(name, state_->available(name));
  return all;
}

SharedPool::operator std::shared_ptr<ResourcePool>() const { return state_; }

}  // namespace fairfeed

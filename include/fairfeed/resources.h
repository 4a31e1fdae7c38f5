// What tasks need, and the pools that they take it from.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

namespace fairfeed {
namespace detail {
class PoolListener;
}

/// Amounts of named resources: `Resources{{"cpus", 4}, {"gpus", 1}}`. A scheduler accepts amounts from 0 to
/// 10^15, and rounds them to thousandths. Up to four resources with short names are stored without
/// allocation.
class Resources {
 public:
  struct Item {
    Item() = default;
    template <std::convertible_to<double> Number>
    Item(std::string_view resource, Number number) : name(resource), amount(static_cast<double>(number)) {}

    std::string name;
    double amount = 0;
  };

  Resources() = default;
  Resources(std::initializer_list<Item> items);

  /// Returns the amount of the named resource, or zero if it is absent.
  [[nodiscard]] double operator[](std::string_view name) const;
  // NOLINTNEXTLINE(readability-container-contains): this is that function
  [[nodiscard]] bool contains(std::string_view name) const { return find(name) != end(); }
  void set(std::string_view name, double amount);

  [[nodiscard]] const Item* begin() const { return many_.empty() ? few_.data() : many_.data(); }
  [[nodiscard]] const Item* end() const { return begin() + size(); }
  [[nodiscard]] std::size_t size() const { return many_.empty() ? few_used_ : many_.size(); }
  [[nodiscard]] bool empty() const { return size() == 0; }

  /// Compares the amounts by name, in any order. An amount of zero equals an absent one.
  friend bool operator==(const Resources& a, const Resources& b);

 private:
  [[nodiscard]] const Item* find(std::string_view name) const;

  std::array<Item, 4> few_;
  std::size_t few_used_ = 0;
  std::vector<Item> many_;
};

/// Formats the amounts, as in "cpus=4, gpus=1".
std::string to_string(const Resources& resources);

/// The capacity of a pool that belongs to one node. Every node made from the policy gets its own pool, so as
/// the `each` of `partitioned` it limits every key separately. Resize it with Scheduler::set_limit.
struct Pool : Resources {
  using Resources::Resources;
  explicit Pool(const Resources& capacity) : Resources(capacity) {}
};

/// The interface of a pool that several nodes or schedulers share. Derive from it to supply your own, or use
/// SharedPool. An implementation must not call a scheduler, and must be thread-safe if its schedulers are
/// used from several threads.
class ResourcePool {
 public:
  ResourcePool();
  ResourcePool(const ResourcePool&) = delete;
  ResourcePool& operator=(const ResourcePool&) = delete;
  virtual ~ResourcePool() = default;

  /// Returns the names of the pool's resources, which must never change.
  [[nodiscard]] virtual std::vector<std::string> resources() const = 0;

  /// Returns the pool's total amount of a resource. `put` refuses a task that needs more than this.
  [[nodiscard]] virtual double capacity(std::string_view resource) const noexcept = 0;
  [[nodiscard]] virtual double available(std::string_view resource) const noexcept = 0;

  /// Takes all of `demand` and returns true, or takes nothing and returns false. It must ignore resources
  /// that the pool does not have. It may refuse a demand that `available` would allow. The scheduler then
  /// assumes that any larger demand is refused too, until it next looks for a task to start.
  virtual bool try_take(const Resources& demand) noexcept = 0;
  virtual void give_back(const Resources& demand) noexcept = 0;

 protected:
  /// Wakes the threads that wait for this pool. Call it when resources become free other than by `give_back`.
  void changed() const noexcept { tell_all_but(nullptr); }

 private:
  friend class detail::PoolListener;
  void tell_all_but(const detail::PoolListener* silent) const noexcept;

  std::uint64_t serial_;
  mutable std::mutex mutex_;
  std::vector<detail::PoolListener*> listeners_;
};

/// A handle to a thread-safe pool: `SharedPool db{{"connections", 2}}`. Copies of the handle refer to the
/// same pool.
class SharedPool {
 public:
  /// Throws std::invalid_argument if an amount is out of range.
  explicit SharedPool(const Resources& capacity);
  SharedPool(std::initializer_list<Resources::Item> capacity) : SharedPool(Resources{capacity}) {}

  /// Sets the capacity of the named resources. Running tasks keep what they hold. A queued task that no
  /// longer fits waits until it does. Throws std::invalid_argument for an unknown name or an amount out of
  /// range.
  void resize(const Resources& capacity);

  [[nodiscard]] Resources capacity() const;
  [[nodiscard]] Resources available() const;

  operator std::shared_ptr<ResourcePool>() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace fairfeed

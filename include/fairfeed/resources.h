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

/// Amounts by name: `Resources{{"cpus", 4}, {"gpus", 1}}`. A scheduler counts them in thousandths, from 0 to
/// 10^15. Up to four with short names need no allocation.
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

  /// Zero if the name is absent.
  [[nodiscard]] double operator[](std::string_view name) const;
  [[nodiscard]] bool contains(std::string_view name) const { return find(name) != end(); }
  void set(std::string_view name, double amount);

  [[nodiscard]] const Item* begin() const { return many_.empty() ? few_.data() : many_.data(); }
  [[nodiscard]] const Item* end() const { return begin() + size(); }
  [[nodiscard]] std::size_t size() const { return many_.empty() ? few_used_ : many_.size(); }
  [[nodiscard]] bool empty() const { return size() == 0; }

  /// In any order; an amount of zero equals an absent one.
  friend bool operator==(const Resources& a, const Resources& b);

 private:
  [[nodiscard]] const Item* find(std::string_view name) const;

  std::array<Item, 4> few_;
  std::size_t few_used_ = 0;
  std::vector<Item> many_;
};

/// As in "cpus=4, gpus=1".
std::string to_string(const Resources& resources);

/// The size of a pool that belongs to one node. Every node made from the policy gets one of its own, so under
/// `partitioned` it is a limit for each key. Resize it with Scheduler::set_limit.
struct Pool : Resources {
  using Resources::Resources;
  explicit Pool(const Resources& capacity) : Resources(capacity) {}
};

/// A pool that serves several nodes or schedulers. Derive from it to supply your own; SharedPool is the plain
/// one. It must be thread-safe if those schedulers are on several threads, and must not call a scheduler.
class ResourcePool {
 public:
  ResourcePool();
  ResourcePool(const ResourcePool&) = delete;
  ResourcePool& operator=(const ResourcePool&) = delete;
  virtual ~ResourcePool() = default;

  /// The names of its resources, which never change.
  [[nodiscard]] virtual std::vector<std::string> resources() const = 0;

  /// A task that needs more than this is refused.
  [[nodiscard]] virtual double capacity(std::string_view resource) const noexcept = 0;
  [[nodiscard]] virtual double available(std::string_view resource) const noexcept = 0;

  /// Takes all of `demand` or none, ignoring names that are not its own. It may refuse what `available`
  /// allows, and is then taken to refuse anything larger too, until the next pick.
  virtual bool try_take(const Resources& demand) noexcept = 0;
  virtual void give_back(const Resources& demand) noexcept = 0;

 protected:
  /// Wakes the threads that wait for this pool. Call it when room appears other than by `give_back`.
  void changed() const noexcept { tell_all_but(nullptr); }

 private:
  friend class detail::PoolListener;
  void tell_all_but(const detail::PoolListener* silent) const noexcept;

  std::uint64_t serial_;
  mutable std::mutex mutex_;
  std::vector<detail::PoolListener*> listeners_;
};

/// A handle to one thread-safe pool: `SharedPool db{{"connections", 2}}`. Its copies are the same pool.
class SharedPool {
 public:
  /// Throws std::invalid_argument if an amount is out of range.
  explicit SharedPool(const Resources& capacity);
  SharedPool(std::initializer_list<Resources::Item> capacity) : SharedPool(Resources{capacity}) {}

  /// Sets the capacity of the resources named. Running tasks keep what they hold; a queued one that no longer
  /// fits waits until it does. Throws std::invalid_argument for an unknown name or a bad amount.
  void resize(const Resources& capacity);

  [[nodiscard]] Resources capacity() const;
  [[nodiscard]] Resources available() const;

  operator std::shared_ptr<ResourcePool>() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace fairfeed

// A scheduler's subscription to the pools that it shares with other schedulers.
#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "fairfeed/resources.h"

namespace fairfeed::detail {

class PoolListener {
 public:
  /// `wake`, if set, is called on any thread when one of the pools may have more resources free.
  explicit PoolListener(std::function<void()> wake) : wake_(std::move(wake)) {}

  void listen_to(ResourcePool& pool);
  void leave(ResourcePool& pool);
  void wake() const { wake_(); }

  /// Gives `demand` back, and tells the pool's other listeners.
  void give_back(ResourcePool& pool, const Resources& demand) const;

  /// Returns the pool's serial number. An older pool has a lower one.
  static std::uint64_t serial_of(const ResourcePool& pool) { return pool.serial_; }

 private:
  std::function<void()> wake_;
};

}  // namespace fairfeed::detail

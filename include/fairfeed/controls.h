// What can be seen and changed in any running scheduler or thread pool.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "fairfeed/detail/engine.h"
#include "fairfeed/status.h"

namespace fairfeed {

/// A change holds from the next pick, for queued tasks too. It is kept for its path whether or not that node
/// has tasks. Each throws std::invalid_argument, and changes nothing, for a value out of range or a path that
/// the policy cannot have.
class Controls {
 public:
  /// The tasks that are queued.
  [[nodiscard]] std::size_t size() const { return engine_->waiting(); }
  [[nodiscard]] bool empty() const { return size() == 0; }

  /// The leases that are open.
  [[nodiscard]] std::size_t running() const { return engine_->running(); }

  /// The root and each node that has tasks or a usage to remember, in the order of their paths.
  [[nodiscard]] std::vector<NodeState> snapshot() const { return engine_->snapshot(); }

  void set_share(const Path& path, double share) { engine_->set_share(path, share); }

  /// Resizes the resources named in the node's own Pool. Running tasks keep what they hold; a queued one that
  /// no longer fits waits until it does.
  void set_limit(const Path& path, const Resources& capacity) { engine_->set_limit(path, capacity); }

  /// Replaces the node's rates, or gives it one.
  void set_rate(const Path& path, const Rate& rate) { engine_->set_rate(path, rate); }

  /// No task at or below a paused node starts.
  void pause(const Path& path = {}) { engine_->set_paused(path, true); }
  void resume(const Path& path = {}) { engine_->set_paused(path, false); }

 protected:
  explicit Controls(detail::Engine::Setup setup) : engine_(detail::Engine::make(std::move(setup))) {}
  Controls(Controls&&) noexcept = default;
  Controls& operator=(Controls&&) noexcept = default;
  ~Controls() = default;

  [[nodiscard]] detail::Engine& engine() const { return *engine_; }

 private:
  detail::Engine::Owner engine_;
};

}  // namespace fairfeed

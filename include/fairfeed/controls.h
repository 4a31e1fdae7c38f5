// The calls that inspect and adjust a running scheduler or thread pool.
#pragma once

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "fairfeed/detail/engine.h"
#include "fairfeed/status.h"

namespace fairfeed {

/// The base class of the schedulers and of ThreadPool. A change applies from the next task that starts, and
/// covers tasks that are already queued. It is remembered for its path even while that node has no tasks.
/// Each call that makes a change throws std::invalid_argument, and changes nothing, if a value is out of
/// range or the policy cannot have the path.
class Controls {
 public:
  /// Returns the number of queued tasks. Running tasks are not counted.
  [[nodiscard]] std::size_t size() const { return engine_->waiting(); }
  [[nodiscard]] bool empty() const { return size() == 0; }

  /// Returns the number of running tasks, which is the number of open leases.
  [[nodiscard]] std::size_t running() const { return engine_->running(); }

  /// Returns the state of the root, and of each node that has tasks or remembered usage, sorted by path.
  [[nodiscard]] std::vector<NodeState> snapshot() const { return engine_->snapshot(); }

  /// Returns what has happened at or below the node, in a time that does not depend on the number of tasks or
  /// keys. Throws std::logic_error for a scheduler that was made without SchedulerOptions::counters.
  [[nodiscard]] Counters counters(const Path& path = {}) const { return engine_->counters(path); }

  /// Sets the share of the node at `path`. Its parent must be a fair_share, drf or ranked node.
  void set_share(const Path& path, double share) { engine_->set_share(path, share); }

  /// Sets the capacity of the named resources in the node's own Pool. Running tasks keep what they hold. A
  /// queued task that no longer fits waits until it does.
  void set_limit(const Path& path, const Resources& capacity) { engine_->set_limit(path, capacity); }

  /// Replaces the node's rate limits that count what `rate` does, starts or cost. It need not have had one.
  void set_rate(const Path& path, const Rate& rate) { engine_->set_rate(path, rate); }

  /// These undo the calls above, so that the node follows the policy again.
  void unset_share(const Path& path) { engine_->set_share(path, std::nullopt); }
  void unset_limit(const Path& path) { engine_->set_limit(path, std::nullopt); }
  void unset_rate(const Path& path) { engine_->set_rate(path, std::nullopt); }

  /// Stops tasks at or below the node from starting, until `resume`. Running tasks go on. The default path is
  /// the root.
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

// A task that has started, and the resources that it holds.
#pragma once

#include <memory>
#include <utility>

#include "fairfeed/detail/task_type.h"

namespace fairfeed {

/// A scheduler's `next` returns a Lease for each task that it starts. Closing or destroying the lease ends
/// the task and returns its resources to every pool, exactly once.
///
/// A lease may outlive its scheduler. Closing a lease from a Scheduler counts as a call on that scheduler, so
/// it must not overlap another. A lease from a ConcurrentScheduler may be moved to any thread.
template <class Task>
class Lease {
 public:
  Lease(detail::Engine& engine, detail::Slot* slot) : engine_(&engine), slot_(slot) {}
  Lease(Lease&& other) noexcept
      : engine_(other.engine_),
        slot_(std::exchange(other.slot_, nullptr)),
        open_(std::exchange(other.open_, false)) {}

  Lease& operator=(Lease&& other) noexcept {
    Lease taken{std::move(other)};
    std::swap(engine_, taken.engine_);
    std::swap(slot_, taken.slot_);
    std::swap(open_, taken.open_);
    return *this;
  }

  ~Lease() {
    if (slot_ == nullptr) return;
    std::destroy_at(&task());
    engine_->release(slot_);
  }

  /// Returns the task, which you may change or move from. The reference is valid until the lease is
  /// destroyed, even after `close`.
  [[nodiscard]] Task& task() const { return *static_cast<Task*>(engine_->task_in(slot_)); }

  /// Returns the id that the task had when it started.
  [[nodiscard]] detail::IdOf<Task> id() const {
    const auto lock = engine_->lock();
    return detail::TaskTypeOf<Task>::id_in(*engine_, slot_);
  }

  /// Returns the resources that the task holds. The result is empty once the lease is closed.
  [[nodiscard]] Resources resources() const { return open_ ? engine_->resources_of(slot_) : Resources{}; }

  /// Returns what the task has cost so far. At its start, that is Terms::cost.
  [[nodiscard]] double cost() const { return engine_->cost_of(slot_); }

  /// Adds to the task's cost while it runs, for Charge::cost and for rates that count cost. Throws
  /// std::invalid_argument if the lease is closed, or if the cost would be out of range.
  void charge(double more) { engine_->set_cost(slot_, cost() + more); }

  /// Sets the task's whole cost, which refunds or charges the difference, and closes the lease. It throws as
  /// `charge` does, and then leaves the lease open.
  void settle(double cost) {
    engine_->set_cost(slot_, cost);
    close();
  }

  [[nodiscard]] bool is_open() const { return open_; }

  /// Ends the task and frees its resources. A second call does nothing.
  void close() noexcept {
    if (std::exchange(open_, false)) engine_->close(slot_);
  }

 private:
  detail::Engine* engine_;
  detail::Slot* slot_;
  bool open_ = true;
};

}  // namespace fairfeed

// A task that has started, and the resources that it holds.
#pragma once

#include <memory>
#include <utility>

#include "fairfeed/detail/task_type.h"

namespace fairfeed {

/// Closing or destroying it ends the task, and gives back what it holds at every level, once. It may outlive
/// its scheduler. One from a Scheduler is as thread-unsafe as that; one from a ConcurrentScheduler can go to
/// any thread.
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

  /// Yours to change or move from. It stays in place until the lease is destroyed, even once closed.
  [[nodiscard]] Task& task() const { return *static_cast<Task*>(engine_->task_in(slot_)); }

  /// As it was when the task started.
  [[nodiscard]] detail::IdOf<Task> id() const {
    const auto lock = engine_->lock();
    return detail::TaskTypeOf<Task>::id_in(*engine_, slot_);
  }

  /// Empty once closed.
  [[nodiscard]] Resources resources() const {
    return open_ ? detail::Engine::resources_of(slot_) : Resources{};
  }

  [[nodiscard]] bool is_open() const { return open_; }
  void close() noexcept {
    if (std::exchange(open_, false)) engine_->close(slot_);
  }

 private:
  detail::Engine* engine_;
  detail::Slot* slot_;
  bool open_ = true;
};

}  // namespace fairfeed

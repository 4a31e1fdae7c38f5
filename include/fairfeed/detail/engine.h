// The part of a scheduler that does not depend on its task type. Not for use by programs.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "fairfeed/detail/rules.h"
#include "fairfeed/status.h"

namespace fairfeed::detail {

/// The engine's record of one task. The task itself is stored right after it, in the same allocation.
struct Slot;

/// The operations that the engine needs on a task whose type it does not know. A `run` is a number, from 1,
/// that identifies a running task. It is 0 for a queued task.
class TaskType {
 public:
  TaskType(std::size_t task_size, std::size_t task_alignment, bool own_ids)
      : size(task_size), alignment(task_alignment), has_own_ids(own_ids) {}
  virtual ~TaskType() = default;

  virtual void destroy(void* task) const noexcept = 0;

  /// Copies the id of a task that is about to run, since its Lease may then change it.
  virtual void keep_id(const void* task, std::uint32_t run) = 0;
  virtual void drop_ids() noexcept = 0;
  [[nodiscard]] virtual bool has_id(const void* task, std::uint32_t run, const void* id) const = 0;
  [[nodiscard]] virtual std::string show_id(const void* id) const = 0;

  const std::size_t size;
  const std::size_t alignment;
  const bool has_own_ids;
};

struct IdRef {
  const void* id = nullptr;  ///< null if the engine numbers the tasks; `hash` is then the number
  std::uint64_t hash = 0;
};

/// An Engine deletes itself once its scheduler and all of its leases have been destroyed.
class Engine {
 public:
  struct Setup {
    RulePtr policy;
    std::unique_ptr<TaskType> type;
    std::function<Clock::time_point()> clock;
    bool thread_safe = false;
    std::function<void(void* task, Drop)> on_drop{};
    std::function<void()> wake{};
    bool counts = false;
  };
  struct Disown {
    void operator()(Engine* engine) const noexcept;
  };
  using Owner = std::unique_ptr<Engine, Disown>;
  static Owner make(Setup setup);

  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  [[nodiscard]] void* task_in(Slot* slot) const { return reinterpret_cast<std::byte*>(slot) + task_offset_; }
  [[nodiscard]] static std::uint64_t number_of(const Slot* slot);
  [[nodiscard]] static std::uint32_t run_of(const Slot* slot);
  [[nodiscard]] const TaskType& type() const;

  [[nodiscard]] std::unique_lock<std::mutex> lock() const {
    return thread_safe_ ? std::unique_lock{mutex_} : std::unique_lock<std::mutex>{};
  }

  // The caller must hold the lock for the calls in this group.

  /// Routes `subject`, the object that the policy's functions read, and returns an empty slot for its task.
  /// The caller either constructs a task in the slot and calls `commit`, or leaves it empty and calls
  /// `abandon`. Throws Refused, or whatever the policy's functions throw. If a queue is full and `is_a_try`,
  /// it returns null instead. Slots that are staged together are all committed or all abandoned.
  Slot* stage(const void* subject, IdRef id, const Terms& terms, bool is_a_try);
  void commit(Slot* slot) noexcept;
  void abandon(Slot* slot) noexcept;

  /// Returns the slot of the queued task with this id, or null if the task is running or unknown.
  [[nodiscard]] Slot* find(IdRef id) const;
  [[nodiscard]] std::vector<Slot*> waiting_at(const Path& path) const;
  void remove(Slot* slot) noexcept;

  /// Takes the task out of the queue, and leaves it for `report_drops`.
  void drop(Slot* slot, Drop why) noexcept;
  void reprioritize(Slot* slot, std::int64_t priority) noexcept;
  Reason explain(IdRef id, Slot*& ahead);

  // The calls in this group take the lock themselves.

  /// Passes each dropped task to `on_drop` and destroys it, with no lock held.
  void report_drops() noexcept {
    if (has_drops_.load(std::memory_order_relaxed)) report_each_drop();
  }
  void drop_expired();
  [[nodiscard]] std::optional<Clock::time_point> next_deadline() const;

  Slot* try_next();
  Slot* next(const std::stop_token& stop, std::optional<Clock::time_point> deadline);

  /// Makes `next` return null once no queued task can start any more. With `to_the_end`, `next` also keeps
  /// waiting while any task runs, since that task may put another and wait for it.
  void drain(bool to_the_end);
  [[nodiscard]] std::optional<Clock::time_point> next_token() const;
  [[nodiscard]] std::size_t waiting() const;
  [[nodiscard]] std::size_t running() const;
  std::vector<NodeState> snapshot();
  [[nodiscard]] Counters counters(const Path& path) const;

  // A setting of nullopt goes back to the policy's.
  void set_share(const Path& path, std::optional<double> share);
  void set_limit(const Path& path, const std::optional<Resources>& capacity);
  void set_rate(const Path& path, const std::optional<Rate>& rate);
  void set_paused(const Path& path, bool paused);

  /// `subject_of` returns what the new policy reads of a slot's task. For a running task it may return null.
  void set_policy(const RulePtr& policy, const std::function<const void*(Slot*)>& subject_of);

  // Lease makes these calls. `release` is called after the task is destroyed: it closes the lease if it is
  // still open, frees the slot, and may delete the engine.
  [[nodiscard]] Resources resources_of(const Slot* slot) const;
  [[nodiscard]] double cost_of(const Slot* slot) const;
  void set_cost(Slot* slot, double cost);
  void close(Slot* slot) noexcept;
  void release(Slot* slot) noexcept;

 private:
  class State;
  Engine(bool thread_safe, std::size_t task_offset) : task_offset_(task_offset), thread_safe_(thread_safe) {}
  ~Engine() = default;
  void report_each_drop() noexcept;
  [[nodiscard]] State& state();
  [[nodiscard]] const State& state() const;

  std::size_t task_offset_;
  bool thread_safe_;
  std::atomic<bool> has_drops_ = false;
  mutable std::mutex mutex_;
};

/// Holds the engine's lock for a call that may drop tasks, and reports those once it has let go.
class ReportingLock {
 public:
  explicit ReportingLock(Engine& engine) : engine_(engine), lock_(engine.lock()) {}
  ReportingLock(const ReportingLock&) = delete;
  ReportingLock& operator=(const ReportingLock&) = delete;
  ~ReportingLock() {
    lock_ = {};
    engine_.report_drops();
  }

 private:
  Engine& engine_;
  std::unique_lock<std::mutex> lock_;
};

}  // namespace fairfeed::detail

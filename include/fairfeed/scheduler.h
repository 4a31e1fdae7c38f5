// Tasks go in, and come out in the order of a policy. Link with fairfeed::scheduler; docs/library.md is the
// guide.
//
//   Scheduler<Query> queries{resource_managed(partitioned(&Query::user), Pool{{"connections", 2}})};
//   queries.put(query);
//   if (auto lease = queries.next()) execute(lease->task());  // the connection returns with the lease
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <stop_token>
#include <type_traits>
#include <utility>
#include <vector>

#include "fairfeed/controls.h"
#include "fairfeed/detail/given_terms.h"
#include "fairfeed/detail/staged.h"
#include "fairfeed/lease.h"
#include "fairfeed/policy.h"
#include "fairfeed/thread_pool.h"

namespace fairfeed {

template <class Task>
struct SchedulerOptions {
  /// Returns the Terms of a task. Braces that are passed to `put` override the fields that they name.
  std::function<Terms(const Task&)> terms{};

  /// Replaces Clock::now. The clock is read only for a rate limit, easy backfill, a charge for run time, a
  /// deadline or the counters.
  std::function<Clock::time_point()> clock{};

  /// Is given each task that is shed or expires, by the `put`, `next` or `drop_expired` that drops it. It may
  /// call the scheduler, and must not throw.
  std::function<void(Task&&, Drop)> on_drop{};

  /// Is called when `next` may have a task to start, for an event loop. It is called at most once until the
  /// next pick, on whichever thread made the change, and with locks held. So it must only signal the loop, as
  /// by writing to an eventfd, and must not throw.
  std::function<void()> wake{};

  /// Whether to keep what `counters` returns. That costs a reading of the clock for each put and start.
  bool counters = false;
};

/// The result of `try_put`. It is true if the task was queued.
template <class Id>
struct PutResult {
  explicit operator bool() const { return id.has_value(); }

  std::optional<Id> id;
  Refused::Cause cause = Refused::Cause::full;  ///< why not, if there is no id
};

/// Says what `set_policy` does with the tasks that are running.
enum class RunningTasks : std::uint8_t {
  keep_keys,  ///< they count under the keys that they have, with the demand that they hold
  route,      ///< the new policy reads them too, so their leases must not be changing them or have moved them
};

/// The base class of Scheduler and ConcurrentScheduler. A call that throws leaves the scheduler unchanged,
/// even if the exception came from one of your functions.
template <class Task>
class BasicScheduler : public Controls {
 public:
  /// The type that identifies a task. If the task, or what it points to, has a member or method named `id`,
  /// that is the id, and its type needs std::hash and ==. A text id of any type becomes a std::string. If
  /// there is no `id`, the scheduler numbers the tasks.
  using Id = detail::IdOf<Task>;

  /// Queues a task. If Task has no `id`, returns the number that the scheduler gave it. Throws Refused if the
  /// task is not accepted, and then has not moved from it.
  auto put(const Task& task) { return put_one(task, detail::NoTerms{}); }
  auto put(Task&& task) { return put_one(std::move(task), detail::NoTerms{}); }

  /// `terms` may be braces such as `{.priority = 1}`, whose other fields come from SchedulerOptions::terms.
  /// It may also be a Terms object, which is used as it is.
  template <class Given = detail::GivenTerms>
  auto put(const Task& task, const Given& terms) {
    return put_one(task, terms);
  }
  template <class Given = detail::GivenTerms>
  auto put(Task&& task, const Given& terms) {
    return put_one(std::move(task), terms);
  }

  /// Works like `put`, but returns the cause of a refusal instead of throwing Refused.
  template <class Given = detail::GivenTerms>
  [[nodiscard]] PutResult<Id> try_put(const Task& task, const Given& terms = {}) {
    return try_one(task, terms);
  }
  template <class Given = detail::GivenTerms>
  [[nodiscard]] PutResult<Id> try_put(Task&& task, const Given& terms = {}) {
    return try_one(std::move(task), terms);
  }

  /// Queues all of the tasks, or none if one is refused. If Task has no `id`, returns their numbers. The
  /// tasks of an rvalue container are moved from, and are moved back if the call throws.
  template <detail::RangeOf<Task> Range>
  auto put(Range&& tasks) {
    return put_all(std::forward<Range>(tasks), detail::NoTerms{});
  }

  template <detail::RangeOf<Task> Range, class Given = detail::GivenTerms>
  auto put(Range&& tasks, const Given& terms) {
    return put_all(std::forward<Range>(tasks), terms);
  }

  auto put(std::initializer_list<Task> tasks) requires std::copy_constructible<Task> {
    return put_all(tasks, detail::NoTerms{});
  }

  /// Returns whether a task with this id is queued. It is false for a running task, though that task's id is
  /// still taken.
  [[nodiscard]] bool contains(const detail::IdView<Task>& id) const {
    const auto lock = engine().lock();
    return engine().find(detail::refer_to<Task>(id)) != nullptr;
  }

  /// Removes a queued task, so that it never runs, and returns it. Returns nullopt if the task is not queued.
  std::optional<Task> remove(const detail::IdView<Task>& id) {
    std::optional<Task> task;
    const auto lock = engine().lock();
    if (detail::Slot* slot = engine().find(detail::refer_to<Task>(id))) {
      task.emplace(std::move(*static_cast<Task*>(engine().task_in(slot))));
      engine().remove(slot);
    }
    return task;
  }

  /// Removes every task that is queued at or below the node, and returns them, oldest first.
  std::vector<Task> remove_all(const Path& path) {
    std::vector<Task> tasks;
    const auto lock = engine().lock();
    const std::vector<detail::Slot*> slots = engine().waiting_at(path);
    tasks.reserve(slots.size());
    for (detail::Slot* slot : slots) {
      tasks.push_back(std::move(*static_cast<Task*>(engine().task_in(slot))));
      engine().remove(slot);
    }
    return tasks;
  }

  /// Drops the tasks whose deadlines have passed. `put` and `next` do that too, so this is only for a time
  /// when nobody calls those.
  void drop_expired() { engine().drop_expired(); }

  /// Returns when time alone will next change something, which is the time to call `next` again: a rate limit
  /// lets a task through, or a task expires. Returns nullopt if there is no such time.
  [[nodiscard]] std::optional<Clock::time_point> next_token() const { return engine().next_token(); }

  /// Replaces the policy. Queued tasks are routed again, and keep their terms and age. Running tasks count
  /// against the new limits. Settings are kept, and so is each key's usage if it is still charged for the
  /// same thing. Throws Refused, and keeps the old policy, if the new one could never run a queued task.
  void set_policy(const Policy<Task>& policy, RunningTasks running = RunningTasks::keep_keys) {
    engine().set_policy(rule_of(policy), [&](detail::Slot* slot) -> const void* {
      const bool is_read = running == RunningTasks::route || detail::Engine::run_of(slot) == 0;
      return is_read ? engine().task_in(slot) : nullptr;
    });
  }

  /// Changes the priority of a queued task, which keeps its age for breaking ties. Returns false if the task
  /// is not queued.
  bool reprioritize(const detail::IdView<Task>& id, std::int64_t priority) {
    const auto lock = engine().lock();
    detail::Slot* slot = engine().find(detail::refer_to<Task>(id));
    if (slot != nullptr) engine().reprioritize(slot, priority);
    return slot != nullptr;
  }

  /// Returns why the task is not running: which pause, rate limit or pool holds it at which node, or which
  /// task is ahead of it.
  [[nodiscard]] Explanation<Id> explain(const detail::IdView<Task>& id) const {
    const auto lock = engine().lock();
    detail::Slot* ahead = nullptr;
    Explanation<Id> why{engine().explain(detail::refer_to<Task>(id), ahead), {}};
    if (ahead != nullptr) why.ahead.emplace(detail::TaskTypeOf<Task>::id_in(engine(), ahead));
    return why;
  }

 protected:
  BasicScheduler(const Policy<Task>& policy, SchedulerOptions<Task> options, bool thread_safe)
      : Controls(setup_of(policy, options, thread_safe)), terms_(std::move(options.terms)) {}

  std::optional<Lease<Task>> lease(detail::Slot* slot) {
    if (slot == nullptr) return std::nullopt;
    return std::optional<Lease<Task>>{std::in_place, engine(), slot};
  }

 private:
  static detail::Engine::Setup setup_of(const Policy<Task>& policy, SchedulerOptions<Task>& options,
                                        bool thread_safe) {
    detail::Engine::Setup setup;
    setup.policy = rule_of(policy);
    setup.type = std::make_unique<detail::TaskTypeOf<Task>>();
    setup.clock = std::move(options.clock);
    setup.thread_safe = thread_safe;
    setup.wake = std::move(options.wake);
    setup.counts = options.counters;
    if (!options.on_drop) return setup;
    setup.on_drop = [on_drop = std::move(options.on_drop)](void* task, Drop why) {
      on_drop(std::move(*static_cast<Task*>(task)), why);
    };
    return setup;
  }

  Terms terms_of(const Task& task, detail::NoTerms /*none*/) const { return terms_ ? terms_(task) : Terms{}; }
  Terms terms_of(const Task& task, const detail::GivenTerms& given) const {
    return given.over(terms_of(task, detail::NoTerms{}));
  }
  static Terms terms_of(const Task& /*task*/, const Terms& whole) { return whole; }

  template <class Source, class Given>
  detail::Staged<Task> stage(Source&& task, const Given& given, bool is_a_try = false) {
    if constexpr (requires {
                    *task;
                    task == nullptr;
                  }) {
      if (task == nullptr) throw Refused(Refused::Cause::bad_value, "the task is null");
    }
    const Terms terms = terms_of(task, given);
    return {engine(), static_cast<const void*>(std::addressof(task)), std::forward<Source>(task), terms,
            is_a_try};
  }

  template <class Source, class Given>
  PutResult<Id> try_one(Source&& task, const Given& terms) try {
    const detail::ReportingLock lock{engine()};
    detail::Staged<Task> staged = stage(std::forward<Source>(task), terms, true);
    if (staged.was_refused()) return {};
    PutResult<Id> result{staged.id()};
    staged.commit();
    return result;
  } catch (const Refused& refusal) {
    return {std::nullopt, refusal.cause()};
  }

  template <class Source, class Given>
  auto put_one(Source&& task, const Given& terms) {
    const detail::ReportingLock lock{engine()};
    detail::Staged<Task> staged = stage(std::forward<Source>(task), terms);
    if constexpr (detail::has_own_id<Task>) {
      staged.commit();
    } else {
      const Id number = staged.id();
      staged.commit();
      return number;
    }
  }

  template <class Range, class Given>
  auto put_all(Range&& tasks, const Given& terms) {
    constexpr bool owned = !std::is_lvalue_reference_v<Range> &&
                           !std::ranges::view<std::remove_cvref_t<Range>> &&
                           std::same_as<std::ranges::range_reference_t<Range>, Task&>;
    const detail::ReportingLock lock{engine()};
    std::vector<detail::Staged<Task>> batch;
    std::vector<std::uint64_t> numbers;
    try {
      for (auto&& task : tasks) {
        if constexpr (owned) {
          batch.push_back(stage(std::move(task), terms));
        } else {
          batch.push_back(stage(static_cast<Task>(std::forward<decltype(task)>(task)), terms));
        }
        if constexpr (!detail::has_own_id<Task>) numbers.push_back(batch.back().id());
      }
    } catch (...) {
      if constexpr (owned && std::is_move_assignable_v<Task>) {
        auto source = std::ranges::begin(tasks);
        for (detail::Staged<Task>& staged : batch) *source++ = std::move(staged.task());
      }
      throw;
    }
    for (detail::Staged<Task>& staged : batch) staged.commit();
    if constexpr (!detail::has_own_id<Task>) return numbers;
  }

  std::function<Terms(const Task&)> terms_;
};

/// A scheduler for one thread at a time. It never blocks, and it is deterministic: the same calls at the same
/// times give the same order.
template <class Task>
class Scheduler : public BasicScheduler<Task> {
 public:
  Scheduler() : Scheduler(fifo()) {}
  explicit Scheduler(const Policy<Task>& policy, SchedulerOptions<Task> options = {})
      : BasicScheduler<Task>(policy, std::move(options), false) {}

  /// Starts the next task and returns its lease. Returns nullopt if no task can start now.
  [[nodiscard]] std::optional<Lease<Task>> next() { return this->lease(this->engine().try_next()); }
};

/// A thread-safe scheduler, whose `next` blocks. No thread may be inside one of its calls when it is
/// destroyed.
template <class Task>
class ConcurrentScheduler : public BasicScheduler<Task> {
 public:
  ConcurrentScheduler() : ConcurrentScheduler(fifo()) {}
  explicit ConcurrentScheduler(const Policy<Task>& policy, SchedulerOptions<Task> options = {})
      : BasicScheduler<Task>(policy, std::move(options), true) {}

  /// Waits until a task can start, and returns its lease. Returns nullopt once `stop` is requested, or after
  /// `drain` once no task is left to start.
  [[nodiscard]] std::optional<Lease<Task>> next(const std::stop_token& stop = {}) {
    return this->lease(this->engine().next(stop, std::nullopt));
  }

  /// Works like `next`, but also returns nullopt once `timeout` has passed.
  [[nodiscard]] std::optional<Lease<Task>> next_for(std::chrono::duration<double> timeout,
                                                    const std::stop_token& stop = {}) {
    if (timeout > std::chrono::years{100}) return next(stop);
    return this->lease(
        this->engine().next(stop, Clock::now() + std::chrono::ceil<Clock::duration>(std::max(timeout, {}))));
  }

  /// Starts the next task without waiting. Returns nullopt if no task can start now.
  [[nodiscard]] std::optional<Lease<Task>> try_next() { return this->lease(this->engine().try_next()); }

  /// Lets the consumers finish. From now on, `next` returns nullopt instead of waiting once the queue is
  /// empty or every queued task is blocked indefinitely, as by a pause. It still waits for a shared pool,
  /// since others may free or enlarge that.
  void drain() { this->engine().drain(false); }
};

}  // namespace fairfeed

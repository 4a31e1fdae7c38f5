// Binds the scheduler and its leases. They identify a task by its id; the task itself stays in Python.
#include "fairfeed/scheduler.h"

#include <array>

#include "mailbox.h"
#include "task.h"

namespace fairfeed::python {
namespace {

using Seconds = std::chrono::duration<double>;
using Keys = std::vector<std::string>;
using Started = std::optional<Lease<Task>>;

constexpr Seconds between_signal_checks{0.05};

enum class Put : std::uint8_t { queued, queued_with_drops, stale };

struct Tasks : ConcurrentScheduler<Task> {
  explicit Tasks(const Policy<Task>& policy, std::shared_ptr<Mailbox> mail = std::make_shared<Mailbox>())
      : ConcurrentScheduler(policy,
                            {.on_drop = [mail](Task&& task, Drop why) { mail->add_drop(task.id, why); },
                             .wake = [mail] { mail->wake(); },
                             .counters = true}),
        mailbox(std::move(mail)) {}

  // `read_under` says how many times the policy had been replaced when Python read the task's values.
  Put add(std::uint64_t read_under, Task task, const Terms& terms) {
    if (read_under != replacements) return Put::stale;
    try {
      put(std::move(task), terms);
    } catch (const Refused& refusal) {
      if (refusal.cause() == Refused::Cause::full) throw QueueFull(refusal.what());
      throw;
    }
    return mailbox->has_drops() ? Put::queued_with_drops : Put::queued;
  }

  // Returns false, and changes nothing, if `values` lacks a queued task.
  bool replace_policy(const Policy<Task>& policy, std::map<std::uint64_t, Values> values) try {
    std::map<std::uint64_t, Task> tasks;
    for (auto& [id, its] : values) tasks[id] = {id, std::move(its)};
    engine().set_policy(rule_of(policy), [&](detail::Slot* slot) -> const void* {
      return detail::Engine::run_of(slot) != 0 ? nullptr
                                               : &tasks.at(static_cast<Task*>(engine().task_in(slot))->id);
    });
    ++replacements;
    return true;
  } catch (const std::out_of_range&) {
    return false;
  }

  std::shared_ptr<Mailbox> mailbox;
  std::uint64_t replacements = 0;  // the GIL guards it
};

std::optional<double> seconds_until(std::optional<Clock::time_point> time) {
  if (!time) return std::nullopt;
  return std::max(Seconds{*time - Clock::now()}.count(), 0.0);
}

Started next_task(Tasks& tasks) {
  tasks.mailbox->clear_wake();
  return tasks.try_next();
}

// Waits for a task without the GIL. Returns false instead if there are dropped tasks to report. If `next_for`
// returns nothing before its time is up, and not for that reason, the scheduler is drained.
std::variant<Started, bool> wait_for_task(const std::shared_ptr<Tasks>& tasks, double timeout,
                                          bool hears_signals) {
  if (Started lease = tasks->try_next()) return lease;
  if (tasks->mailbox->has_drops()) return false;
  const Clock::time_point start = Clock::now();
  for (std::stop_source on_drop;;) {
    const Clock::time_point before = Clock::now();
    const Seconds left = Seconds{timeout} - (before - start);
    const Seconds slice = hears_signals ? std::min(left, between_signal_checks) : left;
    bool is_drained = false;
    Started lease = without_gil([&] {
      Mailbox::this_threads_wait = &on_drop;
      const std::unique_ptr<void, void (*)(void*)> reset{&on_drop,
                                                         [](void*) { Mailbox::this_threads_wait = nullptr; }};
      Started next = tasks->next_for(slice, on_drop.get_token());
      is_drained = Clock::now() - before < slice;
      return next;
    });
    if (!lease && on_drop.stop_requested()) return false;
    if (lease || is_drained || slice == left) return lease;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  }
}

py::tuple explain_task(const Tasks& tasks, std::uint64_t id) {
  constexpr std::array kinds{"unknown", "running", "next", "behind", "paused", "rate", "limit", "set_aside"};
  const Explanation<std::uint64_t> why = tasks.explain(id);
  return py::make_tuple(kinds.at(static_cast<std::size_t>(why.kind)), py::tuple{py::cast(Keys{why.node})},
                        why.text, why.ahead, seconds_until(why.until));
}

py::list snapshot_of(const Tasks& tasks) {
  py::list nodes;
  for (const NodeState& node : tasks.snapshot()) {
    nodes.append(py::make_tuple(py::tuple{py::cast(Keys{node.path})}, node.waiting, node.running,
                                dict_from(node.held), dict_from(node.limit), node.share, node.usage,
                                node.paused));
  }
  return nodes;
}

py::tuple counters_of(const Tasks& tasks, const Keys& path) {
  const Counters all = tasks.counters(path);
  return py::make_tuple(all.waiting, all.running, all.started, all.refused, all.shed, all.expired, all.cost,
                        all.total_wait.count(), all.longest_wait.count(), all.recent_wait.count());
}

std::vector<std::uint64_t> remove_all(Tasks& tasks, const Keys& path) {
  std::vector<std::uint64_t> ids;
  for (const Task& task : tasks.remove_all(path)) ids.push_back(task.id);
  return ids;
}

}  // namespace

void bind_scheduler(py::module_& module) {
  py::class_<Lease<Task>>(module, "Lease")
      .def("id", [](const Lease<Task>& lease) { return lease.task().id; })
      .def("resources", [](const Lease<Task>& lease) { return dict_from(lease.resources()); })
      .def("cost", &Lease<Task>::cost)
      .def("charge", &Lease<Task>::charge)
      .def("settle", &Lease<Task>::settle)
      .def("is_open", &Lease<Task>::is_open)
      .def("close", [](Lease<Task>& lease) { lease.close(); });

  py::class_<Tasks, std::shared_ptr<Tasks>>(module, "Scheduler")
      .def(py::init<const Policy<Task>&>())
      .def("put",
           [](Tasks& tasks, std::uint64_t read_under, std::uint64_t id, Values values, std::int64_t priority,
              double cost, double estimate, std::int64_t kind, double max_wait) {
             Terms terms = terms_from(priority, cost, estimate);
             terms.kind = static_cast<std::uint64_t>(kind);
             if (Seconds{max_wait} < std::chrono::years{100})
               terms.deadline =
                   Clock::now() + std::chrono::ceil<Clock::duration>(Seconds{std::max(max_wait, 0.0)});
             return static_cast<int>(tasks.add(read_under, Task{id, std::move(values)}, terms));
           })
      .def("set_policy", &Tasks::replace_policy)
      .def("take_drops", [](Tasks& tasks) { return tasks.mailbox->take_drops(); })
      .def("drop_expired", [](Tasks& tasks) { tasks.drop_expired(); })
      .def("fileno", [](Tasks& tasks) { return tasks.mailbox->descriptor(); })
      .def("remove_all", &remove_all)
      .def("counters", &counters_of)
      .def("next", &next_task)
      .def("wait", &wait_for_task)
      .def("drain", [](Tasks& tasks) { tasks.drain(); })
      .def("next_token", [](const Tasks& tasks) { return seconds_until(tasks.next_token()); })
      .def("remove", [](Tasks& tasks, std::uint64_t id) { return tasks.remove(id).has_value(); })
      .def("reprioritize", [](Tasks& tasks, std::uint64_t id,
                              std::int64_t priority) { return tasks.reprioritize(id, priority); })
      .def("explain", &explain_task)
      .def("snapshot", &snapshot_of)
      .def("size", [](const Tasks& tasks) { return tasks.size(); })
      .def("running", [](const Tasks& tasks) { return tasks.running(); })
      .def("set_share", [](Tasks& tasks, const Keys& path, double share) { tasks.set_share(path, share); })
      .def("set_limit", [](Tasks& tasks, const Keys& path,
                           const Amounts& pool) { tasks.set_limit(path, resources_from(pool)); })
      .def(
          "set_rate",
          [](Tasks& tasks, const Keys& path, double count, double per, std::int64_t burst, bool counts_cost) {
            tasks.set_rate(path, {count, Seconds{per}, burst, counts_cost});
          })
      .def("unset_share", [](Tasks& tasks, const Keys& path) { tasks.unset_share(path); })
      .def("unset_limit", [](Tasks& tasks, const Keys& path) { tasks.unset_limit(path); })
      .def("unset_rate", [](Tasks& tasks, const Keys& path) { tasks.unset_rate(path); })
      .def("pause", [](Tasks& tasks, const Keys& path) { tasks.pause(path); })
      .def("resume", [](Tasks& tasks, const Keys& path) { tasks.resume(path); });
}

}  // namespace fairfeed::python

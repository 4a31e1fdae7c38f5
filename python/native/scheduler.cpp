// Binds the scheduler and its leases. They identify a task by its id; the task itself stays in Python.
#include "fairfeed/scheduler.h"

#include <array>

#include "task.h"

namespace fairfeed::python {
namespace {

using Seconds = std::chrono::duration<double>;
using Keys = std::vector<std::string>;
using Started = std::optional<Lease<Task>>;

constexpr Seconds between_signal_checks{0.05};

struct Tasks : ConcurrentScheduler<Task> {
  explicit Tasks(const Policy<Task>& policy) : ConcurrentScheduler(policy) {}
  [[nodiscard]] std::optional<Clock::time_point> next_token() const { return engine().next_token(); }
};

std::optional<double> seconds_until(std::optional<Clock::time_point> time) {
  if (!time) return std::nullopt;
  return std::max(Seconds{*time - Clock::now()}.count(), 0.0);
}

// Waits for a task without the GIL. If `next_for` returns nothing before its time is up, the scheduler is
// drained.
Started wait_for_task(const std::shared_ptr<Tasks>& tasks, double timeout, bool hears_signals) {
  if (Started lease = tasks->try_next()) return lease;
  const Clock::time_point start = Clock::now();
  for (;;) {
    const Clock::time_point before = Clock::now();
    const Seconds left = Seconds{timeout} - (before - start);
    const Seconds slice = hears_signals ? std::min(left, between_signal_checks) : left;
    bool is_drained = false;
    Started lease = without_gil([&] {
      Started next = tasks->next_for(slice);
      is_drained = Clock::now() - before < slice;
      return next;
    });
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

}  // namespace

void bind_scheduler(py::module_& module) {
  py::class_<Lease<Task>>(module, "Lease")
      .def("id", [](const Lease<Task>& lease) { return lease.task().id; })
      .def("resources", [](const Lease<Task>& lease) { return dict_from(lease.resources()); })
      .def("is_open", &Lease<Task>::is_open)
      .def("close", [](Lease<Task>& lease) { lease.close(); });

  py::class_<Tasks, std::shared_ptr<Tasks>>(module, "Scheduler")
      .def(py::init<const Policy<Task>&>())
      .def("put",
           [](Tasks& tasks, std::uint64_t id, Values values, std::int64_t priority, double cost,
              double estimate, std::int64_t kind) {
             Terms terms = terms_from(priority, cost, estimate);
             terms.kind = static_cast<std::uint64_t>(kind);
             tasks.put(Task{id, std::move(values)}, terms);
           })
      .def("next", [](Tasks& tasks) { return tasks.try_next(); })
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
      .def("set_rate",
           [](Tasks& tasks, const Keys& path, double count, double per, std::int64_t burst) {
             tasks.set_rate(path, {count, Seconds{per}, burst});
           })
      .def("pause", [](Tasks& tasks, const Keys& path) { tasks.pause(path); })
      .def("resume", [](Tasks& tasks, const Keys& path) { tasks.resume(path); });
}

}  // namespace fairfeed::python

// Binds the simulator. Its results use the same keys as `fairfeed simulate --json`.
#include "fairfeed/simulate.h"
#include "task.h"

namespace fairfeed::python {
namespace {

using namespace py::literals;
using Span = std::chrono::duration<double>;

/// One task: its values, user, arrival, run time, priority, cost and estimate.
using Row = std::tuple<Values, std::string, double, double, std::int64_t, double, double>;

double in_seconds(Span time) { return time.count(); }

py::dict figures_of(const Figures& figures) {
  return py::dict{"jobs"_a = figures.jobs,
                  "finish_s"_a = in_seconds(figures.finish),
                  "throughput_per_s"_a = figures.throughput,
                  "mean_wait_s"_a = in_seconds(figures.mean_wait),
                  "median_wait_s"_a = in_seconds(figures.median_wait),
                  "p99_wait_s"_a = in_seconds(figures.p99_wait),
                  "max_wait_s"_a = in_seconds(figures.max_wait),
                  "mean_bounded_slowdown"_a = figures.mean_bounded_slowdown};
}

py::tuple results_from(const Simulation& result) {
  const py::dict overall = figures_of(result);
  overall["makespan_s"] = in_seconds(result.makespan);
  overall["utilization"] = result.utilization;
  overall["fairness"] = result.fairness;
  py::list users;
  for (const auto& [name, figures] : result.users) {
    users.append(py::dict{"user"_a = name, **figures_of(figures), "service_s"_a = in_seconds(figures.service),
                          "entitlement_s"_a = in_seconds(figures.entitlement)});
  }
  py::list runs;
  for (const Simulation::Run& run : result.runs)
    runs.append(py::make_tuple(run.task, in_seconds(run.start), in_seconds(run.finish)));
  py::list skipped;
  for (const auto& [task, why] : result.skipped) skipped.append(py::dict{"task"_a = task, "why"_a = why});
  return py::make_tuple(overall, users, runs, skipped);
}

py::tuple simulate_rows(const Policy<Task>& policy, std::vector<Row> rows, std::size_t workers,
                        const Amounts& shares) {
  std::vector<Task> tasks;
  tasks.reserve(rows.size());
  for (Row& row : rows) tasks.push_back({tasks.size(), std::move(std::get<0>(row))});
  const SimulationOptions<Task> options{
      .runtime = [&](const Task& task) { return Span{std::get<3>(rows[task.id])}; },
      .arrival = [&](const Task& task) { return Span{std::get<2>(rows[task.id])}; },
      .user = [&](const Task& task) { return std::get<1>(rows[task.id]); },
      .terms =
          [&](const Task& task) {
            const Row& row = rows[task.id];
            return terms_from(std::get<4>(row), std::get<5>(row), std::get<6>(row));
          },
      .max_running = workers,
      .shares = shares};
  return results_from(without_gil([&, own = policy] { return simulate(own, tasks, options); }));
}

}  // namespace

void bind_simulator(py::module_& module) { module.def("simulate", &simulate_rows); }

}  // namespace fairfeed::python

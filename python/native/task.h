// A Python task, as the core sees it.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <exception>
#include <map>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "fairfeed/policy.h"

namespace fairfeed::python {

namespace py = pybind11;

/// Python has already called the policy's functions, so the core never calls Python, and never needs the GIL
/// while it holds a lock.
struct Task {
  std::uint64_t id = 0;

  /// The result of each policy function on the task's path, from the root down: a key, a number or a demand.
  std::vector<std::variant<std::string, double, std::map<std::string, double>>> values;
};
using Values = decltype(Task::values);
using Amounts = std::map<std::string, double>;

struct QueueFull : std::runtime_error {
  using runtime_error::runtime_error;
};

Resources resources_from(const Amounts& amounts);
py::dict dict_from(const Resources& resources);

/// Throws Refused for an estimate that is out of range.
Terms terms_from(std::int64_t priority, double cost, double estimate);

/// Runs `work` with the GIL released. It uses no RAII guard, because retaking the GIL may end a daemon thread
/// by unwinding its stack, which would abort the process inside a destructor.
template <class Work>
auto without_gil(const Work& work) {
  decltype(work()) result{};
  std::exception_ptr error;
  PyThreadState* thread = PyEval_SaveThread();
  try {
    result = work();
  } catch (...) {
    error = std::current_exception();
  }
  PyEval_RestoreThread(thread);
  if (error) std::rethrow_exception(error);
  return result;
}

void bind_policies(py::module_& module);
void bind_scheduler(py::module_& module);
void bind_simulator(py::module_& module);

}  // namespace fairfeed::python

// The extension module fairfeed._core, which is private to the package. fairfeed/_core.pyi lists its API.
#include "task.h"

namespace fairfeed::python {

Resources resources_from(const Amounts& amounts) {
  Resources resources;
  for (const auto& [name, amount] : amounts) resources.set(name, amount);
  return resources;
}

py::dict dict_from(const Resources& resources) {
  py::dict amounts;
  for (const auto& [name, amount] : resources) amounts[py::str(name)] = amount;
  return amounts;
}

Terms terms_from(std::int64_t priority, double cost, double estimate) {
  const std::chrono::duration<double> time{estimate};
  if (!(estimate >= 0 && time <= std::chrono::years{100}))
    throw Refused(Refused::Cause::bad_value, "an estimate is from zero to a hundred years");
  return {priority, cost, std::chrono::ceil<Clock::duration>(time)};
}

}  // namespace fairfeed::python

PYBIND11_MODULE(_core, module) {
  using namespace fairfeed::python;
  module.attr("version") = FAIRFEED_VERSION;
  const auto& refused = py::register_exception<fairfeed::Refused>(module, "Refused", PyExc_ValueError);
  refused.doc() =
      "A task was not taken: it can never fit a pool on its path, or one of its numbers is out of range.";
  py::register_exception<QueueFull>(module, "QueueFull", refused).doc() =
      "A task was not taken, because a bounded queue is full.";
  bind_policies(module);
  bind_scheduler(module);
  bind_simulator(module);
}

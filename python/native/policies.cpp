// Binds the policy builders. Each takes `at`, the index in Task::values of the value that it reads.
#include "task.h"

namespace fairfeed::python {
namespace {

using Tree = Policy<Task>;
using Children = std::map<std::string, Tree>;
using Levels = std::map<std::string, int>;

auto key_at(std::size_t at) {
  return [at](const Task& task) -> const std::string& { return std::get<std::string>(task.values.at(at)); };
}

auto number_at(std::size_t at) {
  return [at](const Task& task) { return std::get<double>(task.values.at(at)); };
}

// Uses a plain key instead of a Partition where it can, since only then can the core validate paths early.
template <class Build>
Tree with_key(std::size_t at, const Children& children, const Levels& levels, Build build) {
  if (children.empty() && levels.empty()) return build(key_at(at));
  return build([=](const Task& task) {
    Partition<Task> partition{key_at(at)(task)};
    if (const auto level = levels.find(partition.key); level != levels.end()) partition.level = level->second;
    if (const auto child = children.find(partition.key); child != children.end())
      partition.policy = child->second;
    return partition;
  });
}

template <class AnyPool>
Tree managed(const Tree& inner, const AnyPool& pool, std::optional<std::size_t> at, bool is_whole,
             Backfill backfill) {
  if (!at) return resource_managed(inner, pool, backfill);
  if (!is_whole) return resource_managed(inner, pool, number_at(*at), backfill);
  const auto demand = [place = *at](const Task& task) {
    return resources_from(std::get<Amounts>(task.values.at(place)));
  };
  return resource_managed(inner, pool, demand, backfill);
}

void bind_orders(py::module_& module) {
  py::enum_<Charge>(module, "Charge")
      .value("jobs", Charge::jobs)
      .value("runtime", Charge::runtime)
      .value("work", Charge::work)
      .value("cost", Charge::cost);
  module.def("fifo", []() -> Tree { return fifo(); });
  module.def("ordered_by", [](std::size_t at) -> Tree { return ordered_by(number_at(at)); });
  module.def("partitioned", [](std::size_t at, const Tree& each, const Children& children,
                               const Levels& levels) {
    return with_key(at, children, levels, [&](const auto& key) -> Tree { return partitioned(key, each); });
  });
  module.def("fair_share", [](std::size_t at, const Tree& each, const Children& children,
                              const Amounts& shares, double default_share, Charge charge, std::int64_t burst,
                              double half_life, double size_weight, double aging, bool learns) {
    using Span = std::chrono::duration<double>;
    const FairShareOptions options{shares,          default_share, charge,      burst,
                                   Span{half_life}, size_weight,   Span{aging}, learns};
    return with_key(at, children, {},
                    [&](const auto& key) -> Tree { return fair_share(key, options, each); });
  });
  module.def("drf", [](std::size_t at, const Tree& each, const Children& children, const Amounts& shares,
                       double default_share) {
    const DrfOptions options{shares, default_share};
    return with_key(at, children, {}, [&](const auto& key) -> Tree { return drf(key, options, each); });
  });
}

void bind_gates(py::module_& module) {
  py::class_<Backfill>(module, "Backfill")
      .def_static("off", &Backfill::off)
      .def_static("bounded", &Backfill::bounded)
      .def_static("easy", &Backfill::easy);
  py::class_<SharedPool>(module, "SharedPool")
      .def(py::init([](const Amounts& capacity) { return SharedPool{resources_from(capacity)}; }))
      .def("resize", [](SharedPool& pool, const Amounts& capacity) { pool.resize(resources_from(capacity)); })
      .def("capacity", [](const SharedPool& pool) { return dict_from(pool.capacity()); })
      .def("available", [](const SharedPool& pool) { return dict_from(pool.available()); });
  module.def("resource_managed", &managed<SharedPool>);
  module.def("resource_managed", [](const Tree& inner, const Amounts& pool, std::optional<std::size_t> at,
                                    bool is_whole, Backfill backfill) {
    return managed(inner, Pool{resources_from(pool)}, at, is_whole, backfill);
  });
  module.def("rate_limited",
             [](const Tree& inner, double count, double per, std::int64_t burst, bool counts_cost) -> Tree {
               return rate_limited(inner, {count, std::chrono::duration<double>{per}, burst, counts_cost});
             });
  module.def("bounded",
             [](const Tree& inner, std::size_t max_waiting) -> Tree { return bounded(inner, max_waiting); });
}

}  // namespace

void bind_policies(py::module_& module) {
  const py::class_<Tree> opaque{module, "Policy"};
  bind_orders(module);
  bind_gates(module);
}

}  // namespace fairfeed::python

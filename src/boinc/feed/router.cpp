#include "boinc/feed/router.h"

#include <algorithm>
#include <array>
#include <random>
#include <stdexcept>

#include "core/limits.h"
#include "policy/build.h"
#include "text/display.h"
#include "text/input_error.h"
#include "text/spelling.h"

namespace fairfeed::boinc {
namespace {

constexpr std::array<std::string_view, 5> job_labels{"user", "app", "batch", "priority", "flops"};

// A job's FLOPs can far exceed the largest cost, so jobs are charged in billions of FLOPs, under a label that
// no policy file can name.
constexpr std::string_view charged_flops = "GFLOP";

constexpr std::size_t most_causes_told = 100;

std::uint64_t scrambled(std::uint64_t bits) {
  for (int round = 0; round < 2; ++round) bits = (bits ^ (bits >> 32U)) * 0x9e3779b97f4a7c15U;
  return bits ^ (bits >> 32U);
}

}  // namespace

policy::Spec adapt_policy(policy::Spec spec, const std::string& name) {
  const auto refuse = [&](const std::string& cause) {
    throw text::InputError(text::printable(name) + ": " + cause);
  };
  for (auto& [node_name, node] : spec.nodes) {
    // A feeder has no run times to learn from, so the policy `balanced` goes by the jobs' stated sizes.
    if (std::exchange(node.sharing.learn_runtimes, false)) node.set_charge("flops");
  }
  if (spec.charges_runtime()) {
    refuse(R"(a feeder does not see a job end, so it cannot charge its run time; write charge = "flops")");
  }
  const std::set<std::string> resources = spec.resources();
  for (const std::string& column : spec.columns()) {
    if (std::ranges::find(job_labels, column) != job_labels.end()) continue;
    if (!resources.contains(column)) {
      refuse(fmt::format("a BOINC job has no label {}; {}", text::quote(column),
                         text::suggestion(column, job_labels)));
    }
    if (!spec.demand.contains(column)) {
      refuse(
          fmt::format("no BOINC job needs any {}, so its limit would do nothing; add demand = {{ {} = 1 }}",
                      text::quote(column), text::printable(column)));
    }
  }
  for (auto& [node_name, node] : spec.nodes) {
    if (node.max_waiting > 0) refuse("a feeder cannot turn jobs away; remove max_waiting");
    if (!node.rate_label.empty()) refuse("a rate can count only jobs here; remove the label from it");
    if (node.cost_label == "flops" && !spec.labels.contains("flops")) node.cost_label = charged_flops;
  }
  return spec;
}

Policy<core::Subject> build_for_classes(const policy::Spec& spec) {
  return partitioned([](const core::Subject& job) -> const std::string& { return job.keys.back(); },
                     policy::build(spec));
}

Path in_class(ClassId id, Path path) {
  path.insert(path.begin(), std::to_string(id));
  return path;
}

Router::Router(const policy::Spec& spec, Selection selection, Log& log)
    : spec_(spec),
      selection_(std::move(selection)),
      log_(log),
      classifier_(spec),
      layout_(spec),
      reads_flops_(spec.columns().contains("flops") || spec.cost_label() == charged_flops),
      seed_(std::random_device{}()) {}

bool Router::set_apps(Apps apps) {
  std::set<Id> weightless;
  for (const auto& [id, app] : apps) {
    if (selection_.only_weighted_apps && app.weight <= 0) weightless.insert(id);
  }
  if (weightless.size() == apps.size()) weightless.clear();
  const auto alike = [](const auto& a, const auto& b) {
    return a.first == b.first && a.second.name == b.second.name;
  };
  const bool changed = weightless != weightless_ || !std::ranges::equal(apps, apps_, alike);
  apps_ = std::move(apps);
  weightless_ = std::move(weightless);
  last_labels_.reset();
  return changed;
}

const policy::Classified* Router::classify(const Job& job) {
  if (!is_selected(job)) return nullptr;
  const std::tuple labels{job.user, job.app, job.batch, job.priority, reads_flops_ ? job.flops : 0};
  if (last_labels_ == labels) return last_ ? &*last_ : nullptr;

  last_labels_ = labels;
  last_.reset();
  if (!apps_.contains(job.app)) {
    skip(job, fmt::format("its app {} is unknown or deprecated", job.app));
    return nullptr;
  }
  try {
    last_ = classifier_.classify({[&](std::string_view name) { return label(job, name); }});
  } catch (const std::invalid_argument& error) {
    skip(job, error.what());
    return nullptr;
  }
  const policy::NodeSpec* node = &spec_.node(spec_.root);
  while (!node->is_leaf()) node = &spec_.node(node->child_for(last_->keys[layout_.label(node->by)]));
  last_is_sorted_ = node->order == policy::Order::ordered_by;
  return &*last_;
}

std::int64_t Router::rank_of(std::int32_t priority) const {
  if (selection_.order == JobOrder::priority) return priority;
  return selection_.order == JobOrder::priority_ascending ? -std::int64_t{priority} : 0;
}

// `job` must be the job that was last passed to `classify`.
std::int64_t Router::sort_of(const Job& job) const {
  if (last_ && last_is_sorted_) return last_->sort;
  if (selection_.order == JobOrder::random_column) return job.random;
  if (selection_.order != JobOrder::shuffled) return job.workunit;
  return static_cast<std::int64_t>(scrambled(seed_ + static_cast<std::uint64_t>(job.id)));
}

bool Router::is_selected(const Job& job) const {
  return !job.targeted && selection_.results.takes(job.id) && selection_.workunits.takes(job.workunit) &&
         !leaves_out(job.user) && (selection_.apps.empty() || selection_.apps.contains(job.app)) &&
         !weightless_.contains(job.app);
}

std::string Router::label(const Job& job, std::string_view name) const {
  if (name == "user") return std::to_string(job.user);
  if (name == "app") return apps_.at(job.app).name;
  if (name == "batch") return std::to_string(job.batch);
  if (name == "priority") return std::to_string(job.priority);
  if (name == "flops") return fmt::format("{}", job.flops);
  return name == charged_flops ? fmt::format("{}", std::clamp(job.flops / 1e9, 0.0, limits::max_cost)) : "";
}

void Router::skip(const Job& job, const std::string& cause) {
  if (told_.size() == most_causes_told || !told_.insert(cause).second) return;
  log_(Level::warning, "skipping [RESULT#{}] and any like it: {}", job.id, cause);
}

}  // namespace fairfeed::boinc

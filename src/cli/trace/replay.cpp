#include "cli/trace/replay.h"

#include <algorithm>
#include <utility>

#include <fmt/ranges.h>

#include "policy/build.h"
#include "policy/classifier.h"
#include "policy/unused.h"
#include "queue/capacity.h"
#include "text/display.h"
#include "text/input_error.h"
#include "text/numbers.h"

namespace fairfeed::cli {

Replay::Replay(const workload::Trace& trace, policy::Spec spec, const Conditions& conditions)
    : trace_(trace),
      conditions_(conditions),
      spec_(std::move(spec)),
      placings_(trace.kinds.size()),
      fits_(trace.kinds.size()) {
  const policy::Classifier classifier{spec_};
  workload::Problems problems;
  workload::TextIndex known;
  std::string joined;
  std::uint32_t kind = 0;
  const policy::JobLabels labels{[&](std::string_view name) { return std::string{trace.label(kind, name)}; },
                                 trace.mark, conditions.preempts};
  for (; kind < placings_.size(); ++kind) {
    try {
      policy::Classified job = classifier.classify(labels);
      joined.clear();
      for (const std::string& key : job.keys) joined.append(key).push_back('\0');
      const auto [stream, is_new] = known.insert(joined);
      if (is_new) streams_.push_back(std::move(job.keys));
      placings_[kind] = {
          {streams_[stream], job.sort, need_of(labels)}, job.cost, job.outlook, job.max_runtime};
      fits_[kind] = true;
    } catch (const policy::NeverFits& refusal) {
      if (why_unfit_.empty()) why_unfit_ = refusal.shortage;
    } catch (const std::invalid_argument& error) {
      problems.add({trace.file, trace.kinds[kind].first_line}, error.what());
    }
  }
  problems.throw_if_any();
}

const Resources* Replay::need_of(const policy::JobLabels& job) {
  if (conditions_.machines.empty()) return nullptr;
  Resources need;
  for (const sim::MachineSpec& machine : conditions_.machines) {
    for (const auto& [name, most] : machine.has) {
      const std::string value = need.contains(name) ? "" : job.value_of(name);
      if (!value.empty()) need.set(name, policy::amount_in(name, value, job.mark));
    }
  }
  const auto could_hold = [&](const sim::MachineSpec& machine) { return queue::fits(need, machine.has); };
  if (std::ranges::none_of(conditions_.machines, could_hold))
    throw policy::NeverFits("it needs " + text::printable(to_string(need)) +
                            ", but no machine has that much");
  return &needs_.try_emplace(to_string(need), need).first->second;
}

std::vector<std::string> Replay::warnings() const {
  policy::UnusedNames unused{spec_};
  for (const std::vector<std::string>& keys : streams_) unused.see(keys);
  return unused.warnings();
}

std::string Replay::machine() const {
  std::vector<std::string> parts;
  const auto at_once = [](std::size_t jobs) {
    return text::format_count(static_cast<std::int64_t>(jobs), "job") + " at once";
  };
  if (const Resources& limit = spec_.nodes.at(spec_.root).limit.capacity; !limit.empty())
    parts.push_back(to_string(limit));
  if (conditions_.workers > 0) parts.push_back(at_once(conditions_.workers));
  std::map<std::string, std::int64_t> alike;
  for (const auto& [has, slots] : conditions_.machines)
    ++alike[to_string(has) + (slots == 0 ? "" : (has.empty() ? "" : " and ") + at_once(slots))];
  for (const auto& [has, count] : alike)
    parts.push_back(text::format_count(count, "machine") + " with " + has);
  if (parts.empty()) return spec_.has_gates() ? "no limit but those inside the policy" : "no limit";
  return fmt::to_string(fmt::join(parts, ", "));
}

// In a log that has estimates, the timeouts are the same figures, so they are hidden with them.
sim::Schedule Replay::run(std::span<const sim::Job> jobs, std::function<void(std::size_t)> progress) const {
  const auto task_of = [&](const sim::Job& job) {
    const workload::Trace::Job& recorded = trace_.jobs[job.source];
    const Placing& placing = placings_[recorded.kind];
    core::Outlook outlook = placing.outlook;
    outlook.estimate = recorded.estimate;
    if (conditions_.ignores_estimates && recorded.estimate > core::Duration::zero()) {
      outlook.estimate = {};
      outlook.timeout = placing.max_runtime;
    }
    if (placing.max_runtime > core::Duration::zero())
      outlook.estimate = std::min(outlook.estimate, placing.max_runtime);
    return sim::Task{.subject = &placing.subject,
                     .priority = trace_.kinds[recorded.kind].priority,
                     .cost = placing.cost,
                     .outlook = outlook,
                     .max_runtime = placing.max_runtime,
                     .is_preemptible = conditions_.preempts};
  };
  const bool has_machines = !conditions_.machines.empty();
  try {
    return sim::schedule({.policy = rule_of(policy::build(spec_)),
                          .jobs = jobs,
                          .task_of = task_of,
                          .shares = conditions_.shares,
                          .max_running = conditions_.workers,
                          .progress = std::move(progress),
                          .knows_runtimes = spec_.backfills_by_estimate() && !conditions_.ignores_estimates,
                          .machines = conditions_.machines,
                          .takers = {has_machines ? core::need_of : nullptr, spec_.backfill()},
                          .preemption = spec_.preemption,
                          .weighs_slots = spec_.balances()});
  } catch (const std::invalid_argument& error) {
    throw text::InputError(std::string{"fairfeed: "} + error.what() + "; check the units of the run times");
  }
}

}  // namespace fairfeed::cli

#include "cli/trace/replay.h"

#include <utility>

#include "policy/build.h"
#include "policy/classifier.h"
#include "policy/unused.h"
#include "text/input_error.h"

namespace fairfeed::cli {

Replay::Replay(const workload::Trace& trace, policy::Spec spec)
    : trace_(trace), spec_(std::move(spec)), placings_(trace.kinds.size()), fits_(trace.kinds.size()) {
  const policy::Classifier classifier{spec_};
  workload::Problems problems;
  workload::TextIndex known;
  std::string joined;
  std::uint32_t kind = 0;
  const policy::JobLabels labels{[&](std::string_view name) { return std::string{trace.label(kind, name)}; },
                                 trace.mark};
  for (; kind < placings_.size(); ++kind) {
    try {
      policy::Classified job = classifier.classify(labels);
      joined.clear();
      for (const std::string& key : job.keys) joined.append(key).push_back('\0');
      const auto [stream, is_new] = known.insert(joined);
      if (is_new) streams_.push_back(std::move(job.keys));
      placings_[kind] = {{streams_[stream], job.sort}, job.cost};
      fits_[kind] = true;
    } catch (const policy::NeverFits& refusal) {
      if (why_unfit_.empty()) why_unfit_ = refusal.shortage;
    } catch (const std::invalid_argument& error) {
      problems.add({trace.file, trace.kinds[kind].first_line}, error.what());
    }
  }
  problems.throw_if_any();
}

std::vector<std::string> Replay::warnings() const {
  policy::UnusedNames unused{spec_};
  for (const std::vector<std::string>& keys : streams_) unused.see(keys);
  return unused.warnings();
}

sim::Schedule Replay::run(std::span<const sim::Job> jobs, const Conditions& conditions,
                          std::function<void(std::size_t)> progress,
                          std::span<const core::Duration> given_starts) const {
  const auto task_of = [&](const sim::Job& job) {
    const workload::Trace::Job& recorded = trace_.jobs[job.source];
    const Placing& placing = placings_[recorded.kind];
    return sim::Task{&placing.subject, trace_.kinds[recorded.kind].priority, placing.cost, recorded.estimate};
  };
  try {
    return sim::schedule({rule_of(policy::build(spec_)),
                          jobs,
                          task_of,
                          conditions.shares,
                          conditions.workers,
                          std::move(progress),
                          given_starts,
                          {},
                          spec_.backfills_by_estimate()});
  } catch (const std::invalid_argument& error) {
    throw text::InputError(std::string{"fairfeed: "} + error.what() + "; check the units of the run times");
  }
}

}  // namespace fairfeed::cli

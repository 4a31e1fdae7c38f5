// What `simulate` and `tune` share: a trace, and the flags that say how to run it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/policy_options.h"
#include "cli/trace/flags.h"
#include "cli/trace/progress.h"
#include "cli/trace/replay.h"
#include "report/results.h"

namespace fairfeed::cli {

/// Each member throws text::InputError for what the user got wrong.
class Study {
 public:
  /// Adjusts each policy by those flags that suit it, and reads the trace for them all.
  Study(const TraceFlags& flags, std::vector<policy::Spec> policies, bool keep_ids, Progress& progress);

  [[nodiscard]] const workload::Trace& trace() const { return trace_; }
  [[nodiscard]] const Conditions& conditions() const { return conditions_; }
  [[nodiscard]] Replay replay(std::size_t policy) const { return {trace_, policies_[policy]}; }

  /// By arrival: those that fit every one of `replays`, so that all run the same. The others count as
  /// skipped. It prints the warnings.
  std::vector<sim::Job> jobs_for(std::span<const Replay> replays);

  [[nodiscard]] std::vector<report::Remark> remarks() const;

 private:
  void fit_to_machine();
  void warn(std::span<const Replay> replays) const;

  std::map<std::string, double> shares_;
  Resources limits_;
  std::vector<policy::Spec> policies_;
  Conditions conditions_;
  workload::Trace trace_;
  std::string why_unfit_;
};

}  // namespace fairfeed::cli

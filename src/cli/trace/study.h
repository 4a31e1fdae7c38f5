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

/// Parses the --column flags, each of which is OURS=THEIRS or OURS=THEIRS:UNIT.
std::map<std::string, workload::Column> parse_columns(const std::vector<std::string>& flags);

/// Applies to each policy the flags that are relevant to it.
std::vector<policy::Spec> adjusted(std::vector<policy::Spec> policies, const TraceFlags& given);

/// Returns the value of -j, or zero if it is not given.
std::size_t workers_of(const TraceFlags& flags);

/// Each method throws text::InputError for a mistake in the user's input.
class Study {
 public:
  /// Applies the flags to the policies, and reads the trace once for all of them.
  Study(const TraceFlags& flags, std::vector<policy::Spec> policies, bool keep_ids, Progress& progress);

  [[nodiscard]] const workload::Trace& trace() const { return trace_; }
  [[nodiscard]] const Conditions& conditions() const { return conditions_; }
  [[nodiscard]] Replay replay(std::size_t policy) const { return {trace_, policies_[policy], conditions_}; }

  /// Returns the jobs that fit all of `replays`, sorted by arrival, so that every policy runs the same jobs.
  /// It counts the other jobs as skipped, and prints any warnings.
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

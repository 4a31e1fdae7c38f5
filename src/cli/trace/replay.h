// A policy applied to a trace, ready to simulate.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/subject.h"
#include "policy/classifier.h"
#include "sim/schedule.h"
#include "workload/trace.h"

namespace fairfeed::cli {

/// The settings that are the same for every policy in a comparison.
struct Conditions {
  std::vector<core::Share> shares;  ///< by user
  std::size_t workers = 0;          ///< 0 for no limit
  std::vector<sim::MachineSpec> machines;
  bool ignores_estimates = false;
  bool preempts = false;
};

class Replay {
 public:
  /// `trace` and `conditions` must outlive it. Throws text::InputError for a label that cannot be read.
  Replay(const workload::Trace& trace, policy::Spec spec, const Conditions& conditions);

  /// Returns whether jobs of this kind fit the policy's limits and a machine, and so could ever run.
  [[nodiscard]] bool fits(std::uint32_t kind) const { return fits_[kind]; }

  /// Returns the reason for the first kind that does not fit, or "" if all do.
  [[nodiscard]] const std::string& why_unfit() const { return why_unfit_; }

  [[nodiscard]] std::vector<std::string> warnings() const;

  /// Describes what all the jobs together may use, such as "cpus=100, 8 jobs at once".
  [[nodiscard]] std::string machine() const;

  /// Simulates `jobs`. Each job's `source` must be its index in the trace, and its kind must fit.
  [[nodiscard]] sim::Schedule run(std::span<const sim::Job> jobs,
                                  std::function<void(std::size_t)> progress) const;

 private:
  struct Placing {
    core::Subject subject;
    core::Cost cost;
    core::Outlook outlook;
    core::Duration max_runtime{};
  };

  /// Returns what a job needs of its machine. Throws policy::NeverFits if no machine has that.
  const Resources* need_of(const policy::JobLabels& job);

  const workload::Trace& trace_;
  const Conditions& conditions_;
  std::map<std::string, Resources> needs_;  // by their text
  policy::Spec spec_;
  std::deque<std::vector<std::string>> streams_;
  std::vector<Placing> placings_;  // by kind
  std::vector<bool> fits_;
  std::string why_unfit_;
};

}  // namespace fairfeed::cli

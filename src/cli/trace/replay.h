// A policy applied to a trace, ready to simulate.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/subject.h"
#include "policy/spec.h"
#include "sim/schedule.h"
#include "workload/trace.h"

namespace fairfeed::cli {

/// The settings that are the same for every policy in a comparison.
struct Conditions {
  std::vector<core::Share> shares;  ///< by user
  std::size_t workers = 0;          ///< 0 for no limit
};

class Replay {
 public:
  /// `trace` must outlive it. Throws text::InputError for a label that the policy cannot read.
  Replay(const workload::Trace& trace, policy::Spec spec);

  /// Returns whether jobs of this kind fit the policy's limits, and so could ever run.
  [[nodiscard]] bool fits(std::uint32_t kind) const { return fits_[kind]; }

  /// Returns the reason for the first kind that does not fit, or "" if all do.
  [[nodiscard]] const std::string& why_unfit() const { return why_unfit_; }

  [[nodiscard]] std::vector<std::string> warnings() const;

  /// Simulates `jobs`. Each job's `source` must be its index in the trace, and its kind must fit.
  [[nodiscard]] sim::Schedule run(std::span<const sim::Job> jobs, const Conditions& conditions,
                                  std::function<void(std::size_t)> progress,
                                  std::span<const core::Duration> given_starts = {}) const;

 private:
  struct Placing {
    core::Subject subject;
    core::Cost cost;
  };

  const workload::Trace& trace_;
  policy::Spec spec_;
  std::deque<std::vector<std::string>> streams_;
  std::vector<Placing> placings_;  // by kind
  std::vector<bool> fits_;
  std::string why_unfit_;
};

}  // namespace fairfeed::cli

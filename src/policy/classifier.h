// Turns a job's labels into the values that a policy reads: its keys, sort key, cost and likely run time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "core/balance_state.h"
#include "policy/spec.h"
#include "text/numbers.h"

namespace fairfeed::policy {

/// The position of each value in a stream's keys: first the labels that nodes partition by, then the demand
/// for each resource. A value that no node on a job's path reads is left empty, so that it splits no stream.
class KeyLayout {
 public:
  explicit KeyLayout(const Spec& spec);

  [[nodiscard]] const std::vector<std::string>& labels() const { return labels_; }
  [[nodiscard]] const std::vector<std::string>& resources() const { return resources_; }
  [[nodiscard]] std::size_t label(std::string_view name) const;
  [[nodiscard]] std::size_t resource(std::string_view name) const;
  [[nodiscard]] std::size_t size() const { return labels_.size() + resources_.size() + (lends_ ? 1 : 0); }

  /// If the policy lends, the last of these keys says whether the stream's jobs may borrow.
  [[nodiscard]] bool may_borrow(const std::vector<std::string>& keys) const {
    return lends_ && !keys.at(size() - 1).empty();
  }

 private:
  std::vector<std::string> labels_;
  std::vector<std::string> resources_;
  bool lends_;
};

/// One node on a stream's path, which runs from just below the root to the stream's leaf.
struct Step {
  Path path;
  const NodeSpec* parent;
};
std::vector<Step> route_of(const Spec& spec, const KeyLayout& layout, const std::vector<std::string>& keys);

struct JobLabels {
  std::function<std::string(std::string_view name)> value_of;  ///< returns "" if the job lacks the label
  text::DecimalMark mark = text::DecimalMark::point;
  bool is_preemptible = false;
  int stops = 0;  ///< how often it has been preempted
};

/// Reads a label as an amount of a resource. Throws std::invalid_argument, with a message that names the
/// label.
double amount_in(const std::string& name, const std::string& value, text::DecimalMark mark);

/// Reads a label as a duration, likewise.
core::Duration duration_in(const std::string& name, const std::string& value, text::DecimalMark mark);

struct Classified {
  std::vector<std::string> keys;
  std::int64_t sort = 0;
  core::Cost cost;
  core::Outlook outlook;  ///< its kind is zero unless the policy balances
  core::Duration
      max_runtime{};  ///< if this is not zero, the outlook's timeout is the shorter of it and the job's
};

class NeverFits : public std::invalid_argument {
 public:
  explicit NeverFits(const std::string& what_it_lacks)
      : invalid_argument("this job can never run: " + what_it_lacks + "; lower the one or raise the other"),
        shortage(what_it_lacks) {}

  std::string shortage;
};

class Classifier {
 public:
  /// `spec` must outlive it.
  explicit Classifier(const Spec& spec);

  /// Computes the job's values. Throws NeverFits if the job needs more than a limit allows, or another
  /// std::invalid_argument for a label that the policy cannot read.
  [[nodiscard]] Classified classify(const JobLabels& job) const;

  /// Returns a text that differs between two policies whenever `classify` might. If `sizes` is false, it
  /// ignores the limits' capacities, which only decide which jobs can never fit.
  [[nodiscard]] std::string signature(bool sizes = true) const;

 private:
  [[nodiscard]] std::string label(const JobLabels& job, const std::string& name) const;
  void take_demand(const JobLabels& job, const LimitSpec& limit, std::string_view kind,
                   const std::string& owner, Classified& result) const;
  [[nodiscard]] core::Outlook outlook(const JobLabels& job, core::Duration max_runtime) const;

  const Spec& spec_;
  KeyLayout layout_;
  std::string cost_label_;
  bool balances_;
  bool learns_;
  bool by_estimate_;
  std::vector<std::string> estimate_labels_;  // the first of these that a job has gives its estimate
};

}  // namespace fairfeed::policy

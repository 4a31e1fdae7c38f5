// From a job's labels to all that a policy reads of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "core/units.h"
#include "policy/spec.h"
#include "text/numbers.h"

namespace fairfeed::policy {

/// Where in a stream's keys each thing is: first the labels that nodes go by, then the demand for each
/// resource. What is not on a job's path is left empty, so that it splits no stream.
class KeyLayout {
 public:
  explicit KeyLayout(const Spec& spec);

  [[nodiscard]] const std::vector<std::string>& labels() const { return labels_; }
  [[nodiscard]] const std::vector<std::string>& resources() const { return resources_; }
  [[nodiscard]] std::size_t label(std::string_view name) const;
  [[nodiscard]] std::size_t resource(std::string_view name) const;
  [[nodiscard]] std::size_t size() const { return labels_.size() + resources_.size(); }

 private:
  std::vector<std::string> labels_;
  std::vector<std::string> resources_;
};

/// One of the nodes that a stream's jobs pass, from just below the root to its leaf.
struct Step {
  Path path;
  const NodeSpec* parent;
};
std::vector<Step> route_of(const Spec& spec, const KeyLayout& layout, const std::vector<std::string>& keys);

struct JobLabels {
  std::function<std::string(std::string_view name)> value_of;  ///< empty if it has none
  text::DecimalMark mark = text::DecimalMark::point;
};

struct Classified {
  std::vector<std::string> keys;
  std::int64_t sort = 0;
  core::Cost cost;
  core::Duration estimate{};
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

  /// Throws NeverFits, or another std::invalid_argument for a label that the policy cannot read.
  [[nodiscard]] Classified classify(const JobLabels& job) const;

  /// Differs whenever `classify` might. Without `sizes`, not if only which jobs can never fit does.
  [[nodiscard]] std::string signature(bool sizes = true) const;

 private:
  [[nodiscard]] std::string label(const JobLabels& job, const std::string& name) const;
  void take_demand(const JobLabels& job, const LimitSpec& limit, std::string_view kind,
                   const std::string& owner, Classified& result) const;
  [[nodiscard]] core::Duration estimate(const JobLabels& job) const;

  const Spec& spec_;
  KeyLayout layout_;
  std::string cost_label_;
  bool by_estimate_;
  std::vector<std::string> estimate_labels_;  // the first that a job has counts
};

}  // namespace fairfeed::policy

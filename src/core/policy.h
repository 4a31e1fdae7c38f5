// A policy as a value: the description from which a Tree grows its nodes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/units.h"

namespace fairfeed::core {

/// What sending a job adds to its stream's usage, before the division by its share.
enum class Charge : std::uint8_t {
  jobs,     ///< 1
  runtime,  ///< the seconds that it runs
  cost,     ///< the cost that came with the job
};

struct FairShareRule {
  std::string by;  ///< the label whose values are the node's keys
  std::map<std::string, Share, std::less<>> shares;
  Share default_share;
  Charge charge = Charge::jobs;
  std::int64_t burst = 1'000;  ///< the most jobs of credit that a newcomer starts with

  [[nodiscard]] Share share_of(std::string_view key) const;
  [[nodiscard]] Share largest_share() const;
};

/// One node, and through `each` the nodes below it. Build one with `fifo` and `fair_share`.
struct Policy {
  std::optional<FairShareRule> fair_share;  ///< absent in a leaf
  std::shared_ptr<const Policy> each;       ///< the node made for each key

  /// The labels that the policy reads, from the root down. Jobs that agree in these are one stream.
  [[nodiscard]] std::vector<std::string> labels() const;
};

/// The highest priority first, then the oldest.
Policy fifo();

/// The key with the lowest usage first. Throws std::invalid_argument if the rule or the depth is past a
/// limit.
Policy fair_share(FairShareRule rule, Policy each = fifo());

}  // namespace fairfeed::core

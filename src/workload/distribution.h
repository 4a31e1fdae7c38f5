// Random durations, for described workloads. The standard library's distributions differ from one library to
// the next, and a seed should give the same jobs everywhere.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "document/document.h"

namespace fairfeed::workload {

class Dice {
 public:
  /// Each name has a sequence of its own.
  Dice(std::uint64_t seed, std::string_view name);

  /// Above 0 and below 1.
  double uniform();
  double exponential();  ///< of mean 1
  double normal();       ///< of mean 0 and deviation 1
  std::size_t below(std::size_t count) {
    return static_cast<std::size_t>(uniform() * static_cast<double>(count));
  }

 private:
  std::uint64_t state_;
};

/// In seconds, up to limits::max_estimate.
using Distribution = std::function<double(Dice&)>;

// These throw text::InputError.
double read_seconds(const document::Document& document, const toml::node& value);

/// A duration, a list to choose from, or a table that names a distribution.
Distribution read_distribution(const document::Document& document, const toml::node& value);

}  // namespace fairfeed::workload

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
  /// Makes a random number generator. With the same seed, each name gives a different sequence.
  Dice(std::uint64_t seed, std::string_view name);

  /// Returns a number above 0 and below 1.
  double uniform();
  double exponential();  ///< with mean 1
  double normal();       ///< with mean 0 and standard deviation 1
  std::size_t below(std::size_t count) {
    return static_cast<std::size_t>(uniform() * static_cast<double>(count));
  }

 private:
  std::uint64_t state_;
};

/// Draws a random duration, in seconds, of at most limits::max_estimate.
using Distribution = std::function<double(Dice&)>;

// Both readers throw text::InputError for an invalid value.
double read_seconds(const document::Document& document, const toml::node& value);

/// Reads a fixed duration, a list of durations to choose from, or a table that names a distribution.
Distribution read_distribution(const document::Document& document, const toml::node& value);

}  // namespace fairfeed::workload

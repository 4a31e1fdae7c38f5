// The policies that `tune` tries: every combination of the values that --vary gives.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "cli/policy_options.h"
#include "policy/vary.h"

namespace fairfeed::cli {

class Grid {
 public:
  /// Parses the --vary `flags` against `base`, which must be a valid policy. Throws text::InputError.
  Grid(PolicyText base, const std::vector<std::string>& flags);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::vector<policy::KeyPath> paths() const;
  [[nodiscard]] std::vector<std::string> keys() const;

  /// Returns the candidate's value for each key. From one candidate to the next, the last key changes
  /// fastest.
  [[nodiscard]] std::vector<std::string> values(std::size_t candidate) const;

  [[nodiscard]] std::string text(std::size_t candidate) const;

  /// Returns the candidate's parsed policy. Throws text::InputError if its values make the policy invalid.
  [[nodiscard]] policy::Spec spec(std::size_t candidate) const;

 private:
  struct Axis {
    policy::KeyPath key;
    std::vector<std::string> values;
  };

  PolicyText base_;
  std::vector<Axis> axes_;
  std::size_t size_ = 1;
};

}  // namespace fairfeed::cli

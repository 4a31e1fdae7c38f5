// Names in a policy or a flag that no job has. That is legal, but is more often a slip of spelling.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "policy/classifier.h"

namespace fairfeed::policy {

class UnusedNames {
 public:
  explicit UnusedNames(const Spec& spec) : layout_(spec), used_(layout_.size()) {}

  /// The keys of a stream that has jobs to run.
  void see(std::span<const std::string> keys);

  /// None if it has seen no stream.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  KeyLayout layout_;
  std::vector<bool> used_;
  bool seen_ = false;
};

std::string warning_of_jobless(std::string_view user);

}  // namespace fairfeed::policy

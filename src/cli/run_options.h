// The flags of `fairfeed run`: as typed, and as checked.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/policy.h"

namespace fairfeed::cli {

struct RunFlags {
  std::vector<std::string> files;
  std::optional<std::string> workers;
  std::vector<std::string> shares;
  std::optional<std::string> burst;
  std::optional<std::string> charge;
  std::optional<std::string> queue;
  bool dry_run = false;
  bool json = false;
};

struct RunOptions {
  /// Throws text::InputError.
  explicit RunOptions(RunFlags typed);

  [[nodiscard]] core::Policy policy() const { return core::fair_share(rule); }

  /// The command that carries on with the queue in `folder`.
  [[nodiscard]] std::string resume_command(const std::string& program,
                                           const std::filesystem::path& folder) const;

  RunFlags flags;
  std::size_t workers;
  core::FairShareRule rule;
  std::string charge;       ///< "jobs", "runtime" or a column's name
  std::string cost_column;  ///< empty unless a column is charged
};

}  // namespace fairfeed::cli

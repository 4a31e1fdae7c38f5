// The flags of `fairfeed run`, both as typed (RunFlags) and after validation (RunOptions).
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/machine.h"
#include "cli/policy_options.h"

namespace fairfeed::cli {

struct RunFlags {
  [[nodiscard]] bool has_files() const { return !files.empty() || !lists.empty(); }

  std::vector<std::string> files;
  std::vector<std::string> lists;  ///< The files of --commands.
  std::optional<std::string> workers;
  PolicyFlags policy;
  std::vector<std::string> has;
  std::optional<std::string> queue;
  bool enforce = false;
  bool dry_run = false;
  bool json = false;
};

struct RunOptions {
  /// Throws text::InputError.
  explicit RunOptions(RunFlags typed);

  /// Returns the command line that resumes the queue in `folder`.
  [[nodiscard]] std::string resume_command(const std::string& program,
                                           const std::filesystem::path& folder) const;

  RunFlags flags;
  std::size_t workers;
  PolicyOptions policy;
  Machine machine;
};

}  // namespace fairfeed::cli

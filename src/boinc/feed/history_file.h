// Keeps what a policy with a half-life remembers of each user in the project's folder, across restarts.
#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>

#include "boinc/log.h"
#include "boinc/project.h"
#include "core/overrides.h"
#include "policy/spec.h"

namespace fairfeed::boinc {

/// A file that cannot be read or written costs only the history, so that is logged and nothing is thrown.
class HistoryFile {
 public:
  /// Reads the file, unless the policy keeps no history. What another policy charged is left out.
  HistoryFile(const Project& project, const policy::Spec& spec, Log& log);

  [[nodiscard]] bool is_kept() const { return half_life_ > core::Duration::zero(); }
  [[nodiscard]] const std::map<Path, core::Fading>& histories() const { return histories_; }

  /// Adds the histories among these standings, and rewrites the file if that changes it.
  void save(std::span<const core::Standing> standings);

 private:
  std::filesystem::path path_;
  std::string basis_;
  core::Duration half_life_{};  // the longest in the policy
  Log& log_;
  std::map<Path, core::Fading> histories_;
  std::string written_;
  bool has_failed_ = false;
};

}  // namespace fairfeed::boinc

// A BOINC project's folder, and the settings in its config.xml that a feeder needs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace fairfeed::boinc {

struct Login {
  std::string host;  ///< empty for this machine's socket
  unsigned port = 0;
  std::string name;
  std::string user;
  std::string password;
};

struct Project {
  /// Loads the project in `folder`. By default it looks where BOINC does: in $BOINC_PROJECT_DIR, or else in
  /// the current folder and then its parent. Throws text::InputError.
  static Project find(const std::optional<std::string>& folder);

  /// Returns whether a trigger file, such as stop_daemons, exists in the project's folder.
  [[nodiscard]] bool has(const char* file) const;

  /// Returns the trigger file that keeps a user paused while it exists, and the users who have one.
  [[nodiscard]] std::filesystem::path pause_file(std::int64_t user) const;
  [[nodiscard]] std::set<std::int64_t> paused_users() const;

  std::filesystem::path folder;  ///< absolute
  Login login;
  int shmem_key = 0;
  std::size_t slots = 100;
  int homogeneous_redundancy = 0;
  int reliable_on_priority = 0;
  bool dont_send_jobs = false;
  bool job_size_matching = false;
  bool non_cpu_intensive = false;
};

inline constexpr int last_redundancy_type = 2;

/// Returns the file's contents. Throws text::InputError if it cannot be read or has more than `most` bytes.
std::string read_small_file(const std::filesystem::path& path, std::size_t most);

/// Replaces the file, so that a reader sees either all of the old contents or all of the new. Returns false
/// if it cannot.
bool replace_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace fairfeed::boinc

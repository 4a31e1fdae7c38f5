// Finds this program's file, and starts other programs.
#pragma once

#include <sys/types.h>

#include <array>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace fairfeed::os {

/// Returns the path that this program was started from, even if a newer file has replaced it there.
const std::filesystem::path& own_program();

/// Returns whether the file is a symbolic link to this program, or to a fairfeed that may since have moved.
bool links_to_fairfeed(const std::filesystem::path& file);

/// Returns an environment variable, or nothing if it is not set.
std::optional<std::string> variable(const std::string& name);
std::map<std::string, std::string> all_variables();

struct Command {
  std::vector<std::string> words;  ///< The first is looked for on the PATH of `variables`.
  std::map<std::string, std::string> variables;
  std::array<int, 3> streams{0, 1, 2};  ///< Its standard input, output and error.
};

/// Starts a child with no signal blocked or ignored. This process must have one thread. If the program cannot
/// be run, the child says why on its standard error, and exits with the value of errno.
pid_t start(const Command& command);

/// Returns the exit code that a shell gives for a status from `wait`.
int shell_code_of(int status);

}  // namespace fairfeed::os

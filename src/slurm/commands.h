// Slurm's commands, for a fairfeed queue. They use only the queue's public API.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "client/link.h"

namespace fairfeed::slurm {

/// The hidden subcommand of fairfeed that runs such a job on its worker.
inline constexpr std::string_view runner_command = "slurm-job";

bool is_command(std::string_view name);

/// Returns the connection to the queue. It is called only by a command that needs one.
using Connect = std::function<client::Channel&()>;

/// Runs one of the commands, or the runner. It prints any error as Slurm would, and returns the exit code.
int run(std::string_view name, const std::vector<std::string>& arguments, const Connect& connect);

/// Makes a link to this program for each command. Throws text::InputError, before it makes any, if one would
/// replace some other program.
void install(const std::filesystem::path& folder);

/// Warns if a command that is submitted without sbatch runs a script that has #SBATCH lines.
void warn_of_directives(const std::vector<std::string>& command, const std::filesystem::path& folder);

}  // namespace fairfeed::slurm

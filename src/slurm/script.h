// Reads a batch script, and the flags in its #SBATCH lines.
#pragma once

#include "slurm/flags.h"

namespace fairfeed::slurm {

/// Reads a file, or standard input if `path` is empty. Throws a Failure if it could not be run as a script.
std::string read_script(const std::string& path);

/// Throws a Failure that names the line of a directive that is wrong. `name` is the script's, for messages.
Flags directives_in(const Call& call, const std::string& name, const std::string& script);

}  // namespace fairfeed::slurm

// What every command gets, and how it fails.
#pragma once

#include <map>
#include <stdexcept>

#include "slurm/commands.h"

namespace fairfeed::slurm {

using client::Json;
using Words = std::vector<std::string>;
using Variables = std::map<std::string, std::string>;

/// A job that names no partition is in this one. Any other name is as good.
inline constexpr std::string_view usual_partition = "main";
inline constexpr std::string_view cluster_name = "fairfeed";

struct Call {
  /// Prints a warning, after the command's name.
  void warn(const std::string& message) const;

  std::string name;
  Words arguments;
  Connect queue;
};

class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& message, int exit_code = 1)
      : std::runtime_error(message), code(exit_code) {}

  int code;
};

void print(std::string_view text);

/// Makes a link to this program for each command.
void link_commands(const std::filesystem::path& folder);

// Each returns its exit code, or throws.
int sbatch(const Call& call);
int srun(const Call& call);
int squeue(const Call& call);
int scancel(const Call& call);
int sacct(const Call& call);
int sacctmgr(const Call& call);
int sinfo(const Call& call);
int scontrol(const Call& call);
int run_job(const Call& call);

}  // namespace fairfeed::slurm

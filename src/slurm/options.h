// The flags of sbatch and srun, and the size and variables that they ask for.
#pragma once

#include "slurm/flags.h"

namespace fairfeed::slurm {

const Grammar& batch_grammar();
const Grammar& run_grammar();

/// Returns the flags that variables such as SBATCH_ACCOUNT stand for. `prefix` is SBATCH_ or SLURM_.
Flags flags_in_variables(const std::string& prefix);

/// What a job or a step asks of its machine.
struct Size {
  /// Throws a Failure if it takes several machines.
  Size(const Call& call, const Flags& flags);

  std::optional<std::int64_t> tasks;
  std::optional<std::int64_t> cpus_per_task;
  std::int64_t cpus = 1;
  std::int64_t gpus_per_task = 0;
  std::map<std::string, std::int64_t> devices;  ///< By our names, such as gpus.
  std::optional<std::int64_t> megabytes;        ///< Zero means all that the machine has.
};

/// Returns --open-mode as SLURM_OPEN_MODE has it, which is a or t.
std::string open_mode_of(const Flags& flags);

/// Returns those of `all` that the value of --export passes on, and those that it sets.
Variables exported(const std::string& value, const Variables& all);

}  // namespace fairfeed::slurm

// Turns the flags of sbatch or srun into jobs of the queue.
#pragma once

#include "job/array.h"
#include "slurm/dependencies.h"
#include "slurm/launch.h"
#include "slurm/options.h"

namespace fairfeed::slurm {

class Request {
 public:
  /// `launch` has the script, the arguments and the kind of streams, and `command` is what to show as the
  /// job's command. Throws a Failure if a flag is wrong, and warns of one that cannot be obeyed in full.
  Request(const Call& call, const Flags& flags, Launch launch, const std::string& command);

  /// Stores the job, or all the jobs of the array, and returns the id.
  std::int64_t submit();
  /// Says when the job would start.
  void forecast() const;

 private:
  void set_label(const std::string& name, const std::string& value);
  void read_names(const std::string& command);
  void read_size();
  void read_times();
  void read_files();
  void read_array();
  [[nodiscard]] Variables carried_variables();
  void remark(std::int64_t id) const;

  const Call& call_;
  const Flags& flags_;
  Launch launch_;
  Json job_;
  std::optional<job::Array> array_;
  Dependencies dependencies_;
};

}  // namespace fairfeed::slurm

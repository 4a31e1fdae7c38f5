// What sbatch and srun tell the runner, which is the first process of each of their jobs, and how the other
// commands reach it.
#pragma once

#include <optional>

#include "os/descriptor.h"
#include "slurm/call.h"

namespace fairfeed::slurm {

/// It is stored with the job as JSON, in this variable. So its members are only ever added to.
inline constexpr const char* launch_variable = "FAIRFEED_SLURM_LAUNCH";

struct Launch {
  enum class Streams : std::uint8_t { to_files = 0, relayed = 1, on_the_terminal = 2 };

  std::string script;  ///< This is empty for the job of an srun.
  Words arguments;     ///< The script's, or those of srun.
  Variables variables;
  Words
      labels;  ///< A worker makes each label a variable, which the runner removes, unless `variables` has it.
  Streams streams = Streams::to_files;
  std::string input;
  std::string output;
  std::string error;
  int warning = 0;  ///< What the runner sends itself before the time limit, from `order_for`.
  std::int64_t warning_seconds = 0;
  bool runs_once = false;
  bool needs_a_failure = false;  ///< It is not to run if the job that it comes after has succeeded.
};

std::string encode_launch(const Launch& launch);
Launch decode_launch(const std::string& json);

/// The runner takes its orders as real-time signals, since a job can be sent any signal through the API.
/// Returns the one that has it pass `signal` to the script or to the steps, or nothing if there is none for
/// that.
std::optional<int> order_for(int signal, bool is_for_the_script);
/// Returns the signal that an order is to pass on, and whether to the script.
std::optional<std::pair<int, bool>> meaning_of(int order);

/// The runner is sent the first when its job is to be queued again, and then dies of it. It dies of the
/// second if its job's dependency can never be met.
inline constexpr int requeue_signal = 64;
inline constexpr int unmet_signal = 63;
/// This order has it send SIGTERM to all of the job. A plain SIGTERM from the worker would mean that the job
/// is being stopped.
inline constexpr int order_to_terminate_all = 34;

inline constexpr std::chrono::seconds kill_wait{30};  ///< From SIGTERM to SIGKILL, as by default in Slurm.

/// The job that this process is part of. The runner sets it in a variable.
struct Allocation {
  static std::optional<Allocation> of_this_process();
  void set_in(Variables& variables) const;

  /// Each running step locks one byte of this file, from `first_step` on, and some for its CPUs and GPUs.
  [[nodiscard]] std::filesystem::path locks() const { return folder / "locks"; }
  static constexpr off_t first_step = 1'000'000'000;

  std::filesystem::path folder;
  pid_t runner = 0;
  pid_t supervisor = 0;
  bool runs_once = false;
  bool is_an_srun = false;  ///< The job is one step, whose flags have already been applied to the job.
};

/// Fills in a name such as slurm-%A_%a.out from a job's or a task's variables.
std::string file_named(std::string_view pattern, const Variables& variables);
/// Opens such a file for output, and makes its folder if need be. Whether it is emptied is up to
/// SLURM_OPEN_MODE.
os::Descriptor open_output(std::string_view pattern, const Variables& variables);

}  // namespace fairfeed::slurm

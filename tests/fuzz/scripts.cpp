// Batch scripts, and the values of their directives.
#include "slurm/launch.h"
#include "slurm/options.h"
#include "slurm/script.h"
#include "slurm/values.h"
#include "targets.h"
#include "text/display.h"

namespace fairfeed::fuzz {

void batch_script(std::string_view bytes) try {
  const std::string script{bytes};
  require(slurm::decode_launch(slurm::encode_launch({script, {script}})).script == script,
          "a script changed on its way");
  const slurm::Call call{"sbatch"};
  const slurm::Flags flags = slurm::directives_in(call, "input", script);
  const slurm::Size size{call, flags};
  require(size.cpus >= 1 && size.megabytes.value_or(0) >= 0, "a size is no amount");
  require(slurm::minutes_in("time", flags.value("time").value_or("0")) >= 0, "a time limit is negative");
  require(slurm::time_in("begin", flags.value("begin").value_or("now"), true) >= 0, "a start is before 1970");
  slurm::file_named(flags.value("output").value_or(""),
                    slurm::exported(flags.value("export").value_or(""), {}));
} catch (const slurm::Failure& failure) {
  require(text::printable(failure.what()) == failure.what(), "a message is not safe to print");
} catch (const slurm::Answered&) {
  // It asked for help.
}

}  // namespace fairfeed::fuzz

// Carries the standard streams of an srun's job to and from the srun, through the job's one terminal.
//
// Output comes with a mark wherever it changes between standard output and standard error. Input goes as
// numbered lines of hexadecimal digits, so that a terminal passes any byte, and a lost line is noticed.
#pragma once

#include <functional>
#include <vector>

#include "os/descriptor.h"
#include "slurm/call.h"

namespace fairfeed::slurm {

/// Pipes that children write to, each with a function that takes what is read from it.
class Pipes {
 public:
  /// Returns the end for the child.
  os::Descriptor add(std::function<void(std::string_view)> take);
  /// Sleeps until a pipe or `other` can be read, or until `deadline`, and reads what there is.
  void wait(int other, std::optional<os::Clock::time_point> deadline = {});
  /// Reads what the pipes hold now.
  void drain();

 private:
  bool read_some(std::size_t index);

  std::vector<std::pair<os::Descriptor, std::function<void(std::string_view)>>> pipes_;
};

/// The runner's side. Returns the standard input, output and error for its child.
std::array<os::Descriptor, 3> relay_streams(Pipes& pipes);

/// srun's side.
class RelayEnd {
 public:
  /// Returns what to type for these bytes of input, or for its end if there are none.
  std::string encode(std::string_view bytes);
  /// Writes some of the job's log to this process's standard output and error.
  void show(std::string_view bytes);
  void finish() const;

 private:
  std::int64_t lines_ = 0;
  int stream_ = 0;    // this is zero before the first mark
  std::string held_;  // what may be the start of a mark, or all that came before the first
};

}  // namespace fairfeed::slurm

// Starts a job's command in a process group that cannot outlive this process.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "os/descriptor.h"
#include "slots/segment.h"

namespace fairfeed::worker {

/// It keeps a pipe that nobody uses, with both ends set to send SIGKILL to the job's group on any event.
/// The only event is the pipe's closing, and the kernel does that however this process dies. So the group
/// ends even if every process of fairfeed is killed with -9 at once.
class Shell {
 public:
  Shell();

  /// Runs `/bin/sh -c` with its output on `out` and `err`. Returns its pid, which is also its group's.
  pid_t start(const slots::JobView& job, int out, int err);

 private:
  os::Pipe tripwire_;
  std::vector<char*> environment_;  // this process's own, then the job's variables, then null
};

}  // namespace fairfeed::worker

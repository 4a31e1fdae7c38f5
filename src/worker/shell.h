// Starts a job's command in a process group that cannot outlive this process.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "os/account.h"
#include "os/descriptor.h"
#include "slots/segment.h"
#include "worker/login.h"

namespace fairfeed::worker {

/// Where and as whom a job runs, if not as its worker does.
struct Setting {
  std::optional<std::string> command;  ///< in place of the job's own
  int input = -1;
  std::string folder;
  std::optional<os::Account> account;  ///< it then gets none of the worker's environment
  const Login* login = nullptr;        ///< needed with `account`
  std::vector<std::string> variables;  ///< each NAME=VALUE
};

/// It keeps a pipe that nobody uses, with both ends set to send SIGKILL to the job's group on any event.
/// The only event is the pipe's closing, and the kernel does that however this process dies. So the group
/// ends even if every process of fairfeed is killed with -9 at once.
class Shell {
 public:
  Shell();

  /// Runs `/bin/sh -c` with its output on `out` and `err`. Returns its pid, which is also its group's.
  pid_t start(const slots::JobView& job, const Setting& setting, int out, int err) const;

 private:
  os::Pipe tripwire_;
};

}  // namespace fairfeed::worker

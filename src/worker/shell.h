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

/// How a job's process differs from its worker's: its command, input, folder, account, variables and grace.
struct Setting {
  std::optional<std::string> command;  ///< is run in place of the job's own command
  int input = -1;
  std::string folder;
  std::optional<os::Account> account;  ///< if set, the job inherits none of the worker's environment
  const Login* login = nullptr;        ///< required if `account` is set
  std::vector<std::string> variables;  ///< each NAME=VALUE
  core::Duration grace = limits::kill_grace;
};

/// A Shell keeps an unused pipe, the tripwire, with both ends set to send SIGKILL to the job's process group
/// on any event. The only event is the pipe's closing, which the kernel does however this process dies. So
/// the group ends even if every fairfeed process is killed with -9 at once.
class Shell {
 public:
  Shell();

  /// Starts `/bin/sh -c` with its output on `out` and `err`. Returns its pid, which is also its group id.
  pid_t start(const slots::JobView& job, const Setting& setting, int out, int err) const;

 private:
  os::Pipe tripwire_;
};

}  // namespace fairfeed::worker

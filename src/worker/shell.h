// Starts a job's command in a process group that cannot outlive this process.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "os/account.h"
#include "os/descriptor.h"
#include "worker/environment.h"
#include "worker/login.h"

namespace fairfeed::worker {

/// How a job's process differs from its worker's.
struct Setting {
  std::string_view command;
  int input = -1;
  std::string folder;
  std::optional<os::Account> account;  ///< if set, the job inherits none of the worker's environment
  const Login* login = nullptr;        ///< required if `account` is set
  Variables variables;
  std::optional<int> umask;
  std::string output;  ///< a file that the job opens itself, for its standard output and error
  bool appends = false;
  bool has_terminal = false;  ///< its output is a terminal, which is also its input and controls it
  int cgroup = -1;            ///< the file `cgroup.procs` of the group that it joins
};

/// A Shell keeps an unused pipe, the tripwire, with both ends set to send SIGKILL to the job's process group
/// on any event. The only event is the pipe's closing, which the kernel does however this process dies. So
/// the group ends even if every fairfeed process is killed with -9 at once.
class Shell {
 public:
  Shell();

  /// Starts `/bin/sh -c` with its output on `out` and `err`. Returns its pid, which is also its group id.
  pid_t start(const Setting& setting, int out, int err) const;

 private:
  os::Pipe tripwire_;
};

}  // namespace fairfeed::worker

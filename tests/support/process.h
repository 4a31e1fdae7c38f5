// Real processes, for tests to start, wait for and kill.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace fairfeed::test {

/// A forked process. It is killed when this is destroyed, or if the test dies.
class Process {
 public:
  /// The process exits with 0 when `work` returns, and with 70 if it throws.
  explicit Process(const std::function<void()>& work);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  void send(int signal) const;

  /// Its exit code, or 128 plus the signal that ended it.
  int wait();

 private:
  pid_t pid_;
};

/// Replaces this process, with its output appended to `log`.
[[noreturn]] void become(std::vector<std::string> command, const std::filesystem::path& log);

/// Returns a TCP port that is free, and that no other test is given while this process lives.
unsigned free_port();

/// Asks until the answer is yes. False only after far longer than the slowest machine needs.
bool eventually(const std::function<bool()>& condition);

/// False for a zombie too.
bool is_running(pid_t pid);

}  // namespace fairfeed::test

// Signals as events on a descriptor, so that no code runs in a handler.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "os/descriptor.h"

namespace fairfeed::os {

/// Blocks `watched` for the rest of the process's life, which must have one thread. It also blocks SIGPIPE
/// and SIGXFSZ, so that a write fails with an error instead of ending the process.
class Signals {
 public:
  explicit Signals(const std::vector<int>& watched);

  /// Returns a descriptor that is readable while a signal is pending.
  [[nodiscard]] int fd() const { return fd_.get(); }

  /// Takes a pending signal, if there is one. It never waits.
  std::optional<int> take();
  /// Returns the process that sent the signal last taken, or zero if the kernel did.
  [[nodiscard]] pid_t sender() const { return sender_; }
  /// Returns whether that signal was sent with sigqueue.
  [[nodiscard]] bool was_queued() const { return was_queued_; }

 private:
  Descriptor fd_;
  pid_t sender_ = 0;
  bool was_queued_ = false;
};

/// Returns the number of a signal that is written like USR1, sigusr1 or 10, or nothing if there is none.
std::optional<int> signal_named(std::string name);

bool is_ignored(int signal);

/// Blocks or unblocks a signal. While a watched signal is unblocked, it has its usual effect.
void set_blocked(int signal, bool blocked);

/// Restores every signal's default action, and unblocks them all. Otherwise exec would pass both on.
void reset_signals();

}  // namespace fairfeed::os

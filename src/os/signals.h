// Signals as events on a descriptor, so that no code runs in a handler.
#pragma once

#include <optional>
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

 private:
  Descriptor fd_;
};

bool is_ignored(int signal);

/// Blocks or unblocks a signal. While a watched signal is unblocked, it has its usual effect.
void set_blocked(int signal, bool blocked);

/// Restores every signal's default action, and unblocks them all. Otherwise exec would pass both on.
void reset_signals();

}  // namespace fairfeed::os

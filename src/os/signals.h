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

  /// Readable while a signal is pending.
  [[nodiscard]] int fd() const { return fd_.get(); }

  /// A pending signal, if there is one. It never waits.
  std::optional<int> take();

 private:
  Descriptor fd_;
};

bool is_ignored(int signal);

/// A watched signal that is not blocked has its usual effect.
void set_blocked(int signal, bool blocked);

/// Gives every signal its default action, and blocks none. Both would otherwise pass through exec.
void reset_signals();

}  // namespace fairfeed::os

// How `serve` and `work` come to an end.
#pragma once

#include "os/signals.h"
#include "worker/pool.h"

namespace fairfeed::cli {

/// The first signal asks for a drain. The second ends the jobs, with their grace.
class Stopping {
 public:
  explicit Stopping(bool quietly = false) : quietly_(quietly) {}

  /// Acts on the signals that have come.
  void heed(os::Signals& signals, worker::Pool& pool);

  [[nodiscard]] bool is_asked() const { return asked_; }
  [[nodiscard]] bool is_overdue() const { return os::Clock::now() >= kill_at_; }
  [[nodiscard]] os::Clock::time_point deadline() const { return kill_at_; }

 private:
  bool quietly_;
  bool asked_ = false;
  os::Clock::time_point kill_at_ = os::Clock::time_point::max();
};

}  // namespace fairfeed::cli

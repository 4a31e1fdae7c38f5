// One line on a terminal that says how far a long step has got.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "os/signals.h"

namespace fairfeed::cli {

class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { erase(); }

  /// Redraws the line, at most every 100 ms and not in the first 300 ms. Throws Interrupted after Ctrl-C.
  void show(std::string_view step, std::size_t jobs, std::optional<double> fraction);

  /// Erases the line. Call it before printing anything else.
  void erase();

  os::Signals& signals() { return signals_; }

 private:
  os::Signals signals_;
  os::Clock::time_point next_frame_;
  bool drawn_ = false;
};

}  // namespace fairfeed::cli

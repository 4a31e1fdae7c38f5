#pragma once

namespace fairfeed::cli {

inline constexpr int exit_ok = 0;
inline constexpr int exit_job_failed = 1;
inline constexpr int exit_bad_input = 2;
inline constexpr int exit_cannot_go_on = 3;  ///< fairfeed itself failed, for example on a full disk

/// Returns the exit code that a shell reports for a process killed by `signal`.
constexpr int exit_after_signal(int signal) { return 128 + signal; }

/// Thrown when a signal interrupts a command at a point where there is nothing to resume.
struct Interrupted {
  int signal;
};

}  // namespace fairfeed::cli

#pragma once

namespace fairfeed::cli {

inline constexpr int exit_ok = 0;
inline constexpr int exit_job_failed = 1;
inline constexpr int exit_bad_input = 2;
inline constexpr int exit_cannot_go_on = 3;  ///< a full disk, a closed output: nothing that a job did

/// As a shell reports a death by that signal.
constexpr int exit_after_signal(int signal) { return 128 + signal; }

/// Thrown when a signal ends a step that leaves nothing to resume.
struct Interrupted {
  int signal;
};

}  // namespace fairfeed::cli

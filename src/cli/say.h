// Messages for the person at the terminal. They go to standard error, which leaves standard output to the
// jobs.
#pragma once

#include <cstdio>
#include <string_view>

namespace fairfeed::cli {

/// If standard error is closed or full there is nobody left to tell, so a failure is ignored.
inline void say(std::string_view lines) {
  static_cast<void>(std::fprintf(stderr, "%.*s\n", static_cast<int>(lines.size()), lines.data()));
}

}  // namespace fairfeed::cli

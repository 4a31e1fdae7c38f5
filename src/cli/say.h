// Messages for the person at the terminal. They go to standard error, which leaves standard output to the
// jobs.
#pragma once

#include <cstdio>
#include <string_view>

#include "text/display.h"

namespace fairfeed::cli {

/// If standard error is closed or full there is nobody left to tell, so a failure is ignored.
inline void say(std::string_view lines) {
  static_cast<void>(std::fprintf(stderr, "%.*s\n", static_cast<int>(lines.size()), lines.data()));
}

/// For text that came from elsewhere.
inline void say_lines(std::string_view lines) {
  for (std::size_t end = 0; end != std::string_view::npos; lines.remove_prefix(end + 1)) {
    say(text::printable(lines.substr(0, end = lines.find('\n'))));
  }
}

}  // namespace fairfeed::cli

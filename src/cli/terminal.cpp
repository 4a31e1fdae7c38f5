#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace fairfeed::cli::terminal {

bool can_draw() {
  const char* kind = std::getenv("TERM");  // NOLINT(concurrency-mt-unsafe): nothing sets one
  return ::isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view{kind} != "dumb");
}

bool in_foreground() {
  const pid_t group = ::tcgetpgrp(STDERR_FILENO);
  return group <= 0 || group == ::getpgrp();
}

Size size() {
  winsize window{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_col == 0) window = {24, 80};
  return {std::max<std::size_t>(window.ws_row, 4) - 2, std::max<std::size_t>(window.ws_col, 3) - 1};
}

void show(const std::string& text) { static_cast<void>(std::fputs(text.c_str(), stderr)); }

std::string bar(double fraction, std::size_t width) {
  const auto filled = static_cast<std::size_t>(fraction * static_cast<double>(width));
  return '[' + std::string(filled, '#') + std::string(width - filled, '.') + ']';
}

}  // namespace fairfeed::cli::terminal

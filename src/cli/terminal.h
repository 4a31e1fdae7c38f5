// Drawing on the terminal that standard error goes to.
#pragma once

#include <cstddef>
#include <string>

namespace fairfeed::cli::terminal {

bool can_draw();
bool in_foreground();

/// The area that can be drawn in without wrapping a line or scrolling.
struct Size {
  std::size_t rows;
  std::size_t columns;
};
Size size();

/// Writes `text` to standard error. Errors are ignored, because a terminal that hangs up sends SIGHUP anyway.
void show(const std::string& text);

std::string bar(double fraction, std::size_t width);

}  // namespace fairfeed::cli::terminal

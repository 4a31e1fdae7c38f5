// Drawing on the terminal that standard error goes to.
#pragma once

#include <cstddef>
#include <string>

namespace fairfeed::cli::terminal {

bool can_draw();
bool in_foreground();

/// What may be drawn in, with no line wrapping and nothing scrolling away.
struct Size {
  std::size_t rows;
  std::size_t columns;
};
Size size();

/// A terminal that has hung up ends the command by its own signal, so a failure is ignored.
void show(const std::string& text);

std::string bar(double fraction, std::size_t width);

}  // namespace fairfeed::cli::terminal

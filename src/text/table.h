// Columns of text, lined up for a terminal.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace fairfeed::text {

/// Returns a line for each row of printable cells. Columns after the first `left_aligned` are right-aligned.
std::vector<std::string> align(const std::vector<std::vector<std::string>>& rows, std::size_t left_aligned);

}  // namespace fairfeed::text

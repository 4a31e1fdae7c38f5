// Columns of text, lined up for a terminal.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace fairfeed::text {

/// One line for each row of printable cells. The first `left_aligned` columns are flush left, the rest right.
std::vector<std::string> align(const std::vector<std::vector<std::string>>& rows, std::size_t left_aligned);

}  // namespace fairfeed::text

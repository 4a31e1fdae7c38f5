#include "text/spelling.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "text/display.h"
#include "text/utf8.h"

namespace fairfeed::text {
namespace {

constexpr std::size_t most_compared = 64;
constexpr std::size_t most_listed = 20;

// Returns the edit distance, in which swapping two adjacent letters counts as one edit.
std::size_t distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<std::size_t>> edits(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  std::iota(edits[0].begin(), edits[0].end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    edits[i][0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      edits[i][j] = std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1,
                              edits[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1),
                              swapped ? edits[i - 2][j - 2] + 1 : i + j});
    }
  }
  return edits.back().back();
}

}  // namespace

std::string suggestion(std::string_view word, std::span<const std::string_view> known) {
  if (known.empty()) return "none is defined";
  const std::string typed = folded(word).substr(0, most_compared);
  const auto distance_to = [&](std::string_view other) {
    return distance(typed, folded(other).substr(0, most_compared));
  };
  const std::string_view nearest = std::ranges::min(known, {}, distance_to);
  if (distance_to(nearest) <= std::max<std::size_t>(typed.size() / 3, 1))
    return "did you mean " + quote(nearest) + "?";

  const auto listed = known.first(std::min(known.size(), most_listed));
  return printable(fmt::format("the choices are {}{}", fmt::join(listed, ", "),
                               listed.size() < known.size() ? ", ..." : ""));
}

}  // namespace fairfeed::text

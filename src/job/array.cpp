#include "job/array.h"

#include <algorithm>
#include <charconv>

#include "core/limits.h"
#include "text/input_error.h"
#include "text/numbers.h"

namespace fairfeed::job {

Array parse_array(const std::string& written) {
  constexpr std::string_view advice =
      "write indexes like 0-199, 1,5,9 or 0-99:10, and add %8 for at most 8 at once";
  std::string_view rest = written;
  const auto skip = [&](char mark) {
    const bool is_there = rest.starts_with(mark);
    rest.remove_prefix(is_there ? 1 : 0);
    return is_there;
  };
  const auto number = [&](std::int64_t least) {
    std::int64_t value = -1;
    rest = {std::from_chars(rest.begin(), rest.end(), value).ptr, rest.end()};
    if (value < least || value > limits::max_whole) text::refuse_flag("--array", written, advice);
    return value;
  };
  Array array;
  do {
    const std::int64_t first = number(0);
    const std::int64_t last = skip('-') ? number(first) : first;
    const std::int64_t step = skip(':') ? number(1) : 1;
    if (std::ssize(array.indexes) + (last - first) / step >= limits::max_array)
      text::refuse_flag("--array", written,
                        "an array has at most " + text::format_count(limits::max_array, "job"));
    for (std::int64_t index = first; index <= last; index += step) array.indexes.push_back(index);
  } while (skip(','));
  if (skip('%')) array.at_once = std::min(number(1), limits::max_array);
  if (!rest.empty()) text::refuse_flag("--array", written, advice);
  std::ranges::sort(array.indexes);
  array.indexes.erase(std::unique(array.indexes.begin(), array.indexes.end()), array.indexes.end());
  return array;
}

}  // namespace fairfeed::job

// The value of the flag --array.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fairfeed::job {

struct Array {
  std::vector<std::int64_t> indexes;
  std::int64_t at_once = 0;  ///< Zero means no limit.
};

/// Parses a list of indexes and ranges, such as "1,5,10-99:2%8". Throws text::InputError if it is wrong.
Array parse_array(const std::string& written);

}  // namespace fairfeed::job

#pragma once

#include <stdexcept>
#include <string_view>

#include "workload/lines.h"

namespace fairfeed::workload {

inline constexpr std::string_view gzip_signature = "\x1F\x8B";

class DamagedGzip : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Unpacks `start` and then what `rest` gives: one gzip file, or several joined by cat. It throws DamagedGzip
/// only once it has given all that it could.
ReadBytes gunzip(std::string_view start, ReadBytes rest);

}  // namespace fairfeed::workload

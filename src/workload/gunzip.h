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

/// Returns a reader that decompresses `start` followed by the bytes of `rest`: one gzip file, or several
/// concatenated. The reader throws DamagedGzip only after it has returned all the data that it could.
ReadBytes gunzip(std::string_view start, ReadBytes rest);

}  // namespace fairfeed::workload

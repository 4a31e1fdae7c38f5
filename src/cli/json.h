// JSON for output that is written piece by piece, because it can hold millions of jobs.
#pragma once

#include <string>
#include <string_view>

namespace fairfeed::cli {

/// `text` as a JSON string, with its quotes. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

/// Standard output, in large writes. Throws std::system_error if one fails.
class BufferedOutput {
 public:
  void write(std::string_view text);
  void flush();

 private:
  std::string pending_;
};

}  // namespace fairfeed::cli

// JSON for output that is written piece by piece, because it can hold millions of jobs.
#pragma once

#include <string>
#include <string_view>

namespace fairfeed::text {

/// `text` as a JSON string, with its quotes. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);
void append_json_string(std::string& json, std::string_view text);

/// An object with the time now, the level and the message, and a line end.
std::string json_log_line(std::string_view level, std::string_view message);

}  // namespace fairfeed::text

// Messages for the person at the terminal, or for a log. They go to standard error, which leaves standard
// output to the jobs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fairfeed::text {

enum class Severity : std::uint8_t { info, warning, error };

/// From now on each message is a line of JSON.
void say_in_json();
bool says_in_json();

/// If standard error is closed or full there is nobody left to tell, so a failure is ignored.
void say(std::string_view lines, Severity severity = Severity::info);

/// For text that came from elsewhere.
void say_lines(std::string_view lines, Severity severity = Severity::info);

}  // namespace fairfeed::text

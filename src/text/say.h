// Messages for the person at the terminal, or for a log. They go to standard error, which leaves standard
// output to the jobs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fairfeed::text {

enum class Severity : std::uint8_t { info, warning, error };

/// Makes every later message a line of JSON.
void say_in_json();
bool says_in_json();

/// Writes a message and a newline. A failed write is ignored, because there is nowhere left to report it.
void say(std::string_view lines, Severity severity = Severity::info);

/// Writes untrusted text like `say`, after making each of its lines printable.
void say_lines(std::string_view lines, Severity severity = Severity::info);

}  // namespace fairfeed::text

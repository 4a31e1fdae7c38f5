#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fairfeed::text {

struct Character {
  std::int32_t code;  ///< the byte itself, when it is not valid UTF-8
  bool valid;
};

/// Removes and returns the first character of `text`, which must not be empty.
Character take_character(std::string_view& text);

void append_utf8(std::string& text, std::int32_t code);
bool is_ascii(std::string_view text);
bool is_utf8(std::string_view text);

/// Returns `text` without the white space, no-break spaces and byte-order marks around it.
std::string_view trimmed(std::string_view text);

/// Returns `text` trimmed and in lower case, which is the form in which column names are compared.
std::string folded(std::string_view text);

/// Returns whether `text` contains `part`, ignoring the case of ASCII letters.
bool mentions(std::string_view text, std::string_view part);

}  // namespace fairfeed::text

// Users' text, made safe for a terminal or a shell.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace fairfeed::text {

/// Returns `text` on one line, with control characters, direction overrides and invalid bytes escaped.
std::string printable(std::string_view text);

/// Returns `printable(text)`, cut with an ellipsis if it is wider than `columns`.
std::string clipped(std::string_view text, std::size_t columns);

/// Returns `text` clipped and in double quotes, for use in a message.
std::string quote(std::string_view text);

/// Returns how many terminal columns printable text takes.
std::size_t width(std::string_view text);

/// Returns `text` without the password of any URL or libpq settings in it, even if they are malformed.
std::string without_password(std::string_view text);

/// Returns `word`, quoted if necessary so that sh reads it as one literal word.
std::string shell_word(std::string_view word);

}  // namespace fairfeed::text

// Users' text, made safe for a terminal or a shell.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace fairfeed::text {

/// `text` on one line, with control characters, direction overrides and stray bytes written as escapes.
std::string printable(std::string_view text);

/// `printable(text)`, cut with an ellipsis if it is wider than `columns`.
std::string clipped(std::string_view text, std::size_t columns);

/// `text` for a message: clipped, and in double quotes.
std::string quote(std::string_view text);

/// The terminal columns that printable text takes.
std::size_t width(std::string_view text);

/// `text` with the password left out of any URL or libpq settings in it, even if they are badly formed.
std::string without_password(std::string_view text);

/// `word` as sh reads it back.
std::string shell_word(std::string_view word);

}  // namespace fairfeed::text

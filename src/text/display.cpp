#include "text/display.h"

#include <algorithm>
#include <cctype>
#include <cstdint>

#include <fmt/core.h>
#include <utf8proc.h>

#include "text/utf8.h"

namespace fairfeed::text {
namespace {

bool moves_the_cursor(std::int32_t code) {
  const bool control = code < 0x20 || (code >= 0x7F && code <= 0x9F);
  const bool reorders = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return control || reorders;
}

std::size_t width_of(Character character) {
  return character.valid ? static_cast<std::size_t>(utf8proc_charwidth(character.code)) : 1;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const Character character = take_character(text);
    if (character.valid && !moves_the_cursor(character.code)) {
      append_utf8(shown, character.code);
    } else if (character.code == '\n' || character.code == '\t') {
      shown += character.code == '\n' ? "\\n" : "\\t";
    } else if (character.code < 0x100) {
      shown += fmt::format("\\x{:02x}", character.code);
    } else {
      shown += fmt::format("\\u{:04x}", character.code);
    }
  }
  return shown;
}

std::string clipped(std::string_view text, std::size_t columns) {
  std::string shown = printable(text);
  if (width(shown) <= columns) return shown;
  std::string kept;
  std::string_view rest = shown;
  for (std::size_t used = 0;;) {
    const Character character = take_character(rest);
    used += width_of(character);
    if (used >= columns) return kept + "…";
    append_utf8(kept, character.code);
  }
}

std::string quote(std::string_view text) { return '"' + clipped(text, 60) + '"'; }

std::size_t width(std::string_view text) {
  std::size_t columns = 0;
  while (!text.empty()) columns += width_of(take_character(text));
  return columns;
}

std::string shell_word(std::string_view word) {
  const auto plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view{"-_./=:,+@%"}.find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::all_of(word.begin(), word.end(), plain)) return std::string{word};

  std::string quoted = "'";
  for (const char c : word) c == '\'' ? quoted += "'\\''" : quoted += c;
  return quoted + "'";
}

// A password may have any character that its writer forgot to escape, so it is taken to reach the last @.
std::string without_password(std::string_view text) {
  std::string safe{text};
  const std::size_t scheme = std::min(safe.find("://"), safe.find(":/", safe.find("postgres")));
  const std::size_t start = scheme == std::string::npos ? 0 : scheme + 2;
  for (std::size_t key = start; (key = safe.find("password=", key)) != std::string::npos;) {
    const std::size_t mark = safe.find_last_of("?&", key);
    const std::size_t next = safe.find('&', key);
    if (mark == std::string::npos || mark < start) return safe.erase(key) + "password=...";
    next == std::string::npos ? safe.erase(mark) : safe.erase(mark + 1, next - mark);
    key = mark;
  }
  if (scheme == std::string::npos) return safe;
  const std::size_t colon = safe.find(':', start);
  const std::size_t at = safe.rfind('@');
  if (at != std::string::npos && colon < at) safe.erase(colon, at - colon);
  return safe;
}

}  // namespace fairfeed::text

#include "document/document.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "core/limits.h"
#include "text/input_error.h"
#include "text/numbers.h"
#include "text/spelling.h"
#include "text/utf8.h"

namespace fairfeed::document {
namespace {

constexpr std::size_t shown_before = 60;  // characters of a long line that are shown before the mistake
constexpr std::size_t shown_in_all = 100;

std::string_view line_of(std::string_view text, std::size_t number) {
  for (; number > 1 && text.find('\n') != std::string_view::npos; --number)
    text.remove_prefix(text.find('\n') + 1);
  return text.substr(0, text.find('\n'));
}

std::string_view after(std::string_view line, std::size_t characters) {
  for (; characters > 0 && !line.empty(); --characters) text::take_character(line);
  return line;
}

}  // namespace

Document::Document(std::string name, std::string_view text) : name_(std::move(name)), text_(text) {
  check_nesting();
  try {
    top_ = toml::parse(text);
  } catch (const toml::parse_error& error) {
    const std::string_view why = error.description();
    const std::size_t colon = why.find(": ");
    refuse(error, "this is not valid TOML",
           text::printable(colon == std::string_view::npos ? why : why.substr(colon + 2)));
  }
}

void Document::refuse(toml::source_position where, std::string_view cause, std::string_view advice) const {
  const std::size_t number = std::max(where.line, 1U);
  const std::size_t column = std::max(where.column, 1U);
  std::string line{line_of(text_, number)};
  std::ranges::replace(line, '\t', ' ');
  const std::string_view shown = after(line, column - 1 - std::min(column - 1, shown_before));
  const std::string_view before = shown.substr(0, shown.size() - after(line, column - 1).size());
  throw text::InputError(fmt::format("{}:{}:{}: {}\n    {}\n    {}^ {}", text::printable(name_), number,
                                     column, cause, text::clipped(shown, shown_in_all),
                                     std::string(text::width(text::printable(before)), ' '), advice));
}

void Document::refuse_unknown(toml::source_position where, std::string_view what, std::string_view word,
                              const Names& known) const {
  refuse(where, fmt::format("unknown {} {}", what, text::quote(word)), text::suggestion(word, known));
}

void Document::allow_only(const toml::table& table, const Names& keys) const {
  for (const auto& [key, value] : table) {
    if (std::ranges::find(keys, key.str()) == keys.end())
      refuse_unknown(key.source().begin, "key", key.str(), keys);
  }
}

const toml::table& Document::table(const toml::node& value, std::string_view example) const {
  if (!value.is_table()) refuse(value, "this is not a table", fmt::format("write one like {}", example));
  if (value.as_table()->size() > limits::max_policy_keys) {
    refuse(
        value,
        fmt::format("this table is over the limit of {} keys", text::format_count(limits::max_policy_keys)),
        "leave out those that can have the default");
  }
  return *value.as_table();
}

std::string Document::string(const toml::node& value, std::string_view example) const {
  if (!value.is_string() || text::trimmed(value.as_string()->get()).empty()) {
    refuse(value, value.is_string() ? "this is empty" : "this is not a string",
           fmt::format("write one like \"{}\"", example));
  }
  return value.as_string()->get();
}

bool Document::boolean(const toml::node& value) const {
  if (!value.is_boolean()) refuse(value, "this is not true or false", "write one of those, without quotes");
  return value.value_or(false);
}

std::int64_t Document::whole(const toml::node& value, std::int64_t least, std::int64_t most) const {
  // toml++ would cast a float to an integer before it looked at the range.
  const bool can_be_cast =
      value.is_integer() || (value.is_floating_point() && std::abs(value.value_or(0.0)) < 0x1p63);
  const std::optional<std::int64_t> number = can_be_cast ? value.value<std::int64_t>() : std::nullopt;
  if (!number || *number < least || *number > most) {
    refuse(value, "this value is impossible", fmt::format("write a whole number from {} to {}", least, most));
  }
  return *number;
}

std::size_t Document::choice(const toml::node& value, std::string_view what, const Names& known) const {
  const std::string word = string(value, known.empty() ? what : known.front());
  const auto found = std::ranges::find(known, word);
  if (found == known.end()) refuse_unknown(value.source().begin, what, word, known);
  return static_cast<std::size_t>(found - known.begin());
}

// Limits the dots in a key. toml++ does not, and it frees nested tables recursively, which could overflow.
void Document::check_nesting() const {
  toml::source_position at{1, 0};
  std::size_t dots = 0;
  char closer = 0;  // the character that will end the current string or comment; 0 outside one
  bool escaped = false;
  for (const char c : text_) {
    ++at.column;
    if (c == '\n') {
      at = {at.line + 1, 0};
      closer = 0;
    } else if (closer != 0) {
      if (c == closer && !escaped) closer = 0;
      escaped = closer == '"' && c == '\\' && !escaped;
      continue;
    }
    if (c == '"' || c == '\'') closer = c;
    if (c == '#') closer = '\n';
    if (c == ',' || c == '=' || c == '\n') dots = 0;
    if (c == '.' && ++dots > limits::max_key_dots) {
      refuse(at, fmt::format("this key is over the limit of {} dots", limits::max_key_dots),
             "put quotes around a name that has dots in it");
    }
  }
}

}  // namespace fairfeed::document

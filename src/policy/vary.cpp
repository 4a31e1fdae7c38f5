#include "policy/vary.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <span>
#include <sstream>
#include <stdexcept>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "document/document.h"
#include "policy/read.h"
#include "text/spelling.h"
#include "text/utf8.h"

namespace fairfeed::policy {
namespace {

std::string toml_string(std::string_view text) {
  std::ostringstream out;
  out << toml::toml_formatter{toml::value<std::string>{text}, toml::format_flags::allow_unicode_strings};
  return out.str();
}

std::string toml_value(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_number = error == std::errc{} && end == text.data() + text.size() && std::isfinite(number);
  return is_number ? fmt::to_string(number) : toml_string(text);
}

KeyPath split_key(std::string_view key) {
  KeyPath path{""};
  bool quoted = false;
  for (const char c : key) {
    if (c == '"') {
      quoted = !quoted;
    } else if (c == '.' && !quoted) {
      path.emplace_back();
    } else {
      path.back() += c;
    }
  }
  if (quoted || std::ranges::count(path, "") > 0 || !text::is_utf8(key))
    throw std::invalid_argument("this is not a key; write one like node.users.burst");
  return path;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as a policy's tables
void list_values(const toml::table& table, KeyPath& path, std::vector<KeyPath>& found) {
  for (const auto& [key, value] : table) {
    path.emplace_back(key.str());
    value.is_table() ? list_values(*value.as_table(), path, found) : found.push_back(path);
    path.pop_back();
  }
}

std::size_t offset_of(std::string_view text, toml::source_position where) {
  std::string_view rest = text;
  for (std::size_t line = 1; line < where.line; ++line) rest.remove_prefix(rest.find('\n') + 1);
  for (std::size_t column = 1; column < where.column && !rest.empty(); ++column) text::take_character(rest);
  return text.size() - rest.size();
}

std::string dotted(std::span<const std::string> keys) {
  std::vector<std::string> parts;
  for (const std::string& key : keys) {
    const bool bare = std::ranges::all_of(
        key, [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-'; });
    parts.push_back(bare ? key : toml_string(key));
  }
  return fmt::to_string(fmt::join(parts, "."));
}

// The place to insert a new key: in the innermost table that has braces or a header of its own.
struct Opening {
  std::size_t at = 0;
  std::size_t depth = 0;
  std::string_view after = "\n";
};

}  // namespace

KeyPath find_key(std::string_view policy, std::string_view key) {
  const document::Document document{"", policy};
  const toml::table& top = document.top();
  KeyPath path = split_key(key);
  std::vector<KeyPath> values;
  KeyPath scratch;
  list_values(top, scratch, values);
  std::erase_if(values, [&](const KeyPath& whole) {
    return whole.size() < path.size() || !std::equal(path.rbegin(), path.rend(), whole.rbegin());
  });
  if (values.size() == 1) return values.front();
  if (std::ranges::find(values, path) != values.end() || path[0] == "demand") return path;
  if (values.size() > 1) {
    throw std::invalid_argument(fmt::format("this could be {} or {}; write the whole key",
                                            text::printable(dotted(values[0])),
                                            text::printable(dotted(values[1]))));
  }

  if (path[0] != "node" && path[0] != "pool" && path[0] != "label") {
    if (!top["node"][path[0]]) path.insert(path.begin(), read_policy("", policy).root);
    path.insert(path.begin(), "node");
  }
  if (path.size() < 3) throw std::invalid_argument("this is a table; name a value in it");
  if (top[path[0]][path[1]]) return path;
  document::Names known;
  if (const toml::table* section = top[path[0]].as_table()) {
    for (const auto& [name, value] : *section) known.push_back(name.str());
  }
  throw std::invalid_argument(fmt::format("the policy has no {} {}; {}", path[0], text::quote(path[1]),
                                          text::suggestion(path[1], known)));
}

std::string to_string(const KeyPath& path) { return dotted(path); }

std::string with_value(std::string_view policy, const KeyPath& path, std::string_view value) {
  const document::Document document{"", policy};
  std::string changed{policy};
  Opening opening;
  const toml::node* node = &document.top();
  for (std::size_t depth = 1; depth <= path.size() && node != nullptr; ++depth) {
    node = node->is_table() ? node->as_table()->get(path[depth - 1]) : nullptr;
    if (node == nullptr || !node->is_table() || depth == path.size()) continue;
    const std::size_t at = offset_of(policy, node->source().begin);
    if (policy[at] == '{') opening = {at + 1, depth, node->as_table()->empty() ? " " : ","};
    if (policy[at] == '[') opening = {policy.find('\n', at) + 1, depth, "\n"};
  }
  if (node != nullptr && !node->is_table()) {
    const std::size_t at = offset_of(policy, node->source().begin);
    return changed.replace(at, offset_of(policy, node->source().end) - at, toml_value(value));
  }
  return changed.insert(opening.at, fmt::format("{}{} = {}{}", opening.after == "\n" ? "" : " ",
                                                dotted(std::span{path}.subspan(opening.depth)),
                                                toml_value(value), opening.after));
}

}  // namespace fairfeed::policy

// A TOML file, read with messages that point at the line and column and say what to write instead.
#pragma once

#include <toml++/toml.h>

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "text/display.h"

namespace fairfeed::document {

using Names = std::vector<std::string_view>;

/// A parsed TOML file. The constructor and every method but `top` throw text::InputError for a mistake in it.
class Document {
 public:
  /// `text` is UTF-8, and must outlive this.
  Document(std::string name, std::string_view text);

  [[nodiscard]] const toml::table& top() const { return top_; }

  [[noreturn]] void refuse(toml::source_position where, std::string_view cause,
                           std::string_view advice) const;

  /// Throws an error that points at `part`, which is a key or a value.
  template <class Part>
  [[noreturn]] void refuse(const Part& part, std::string_view cause, std::string_view advice) const {
    refuse(part.source().begin, cause, advice);
  }

  /// Throws an error for an unknown `word`, which suggests the nearest of `known` or lists them.
  [[noreturn]] void refuse_unknown(toml::source_position where, std::string_view what, std::string_view word,
                                   const Names& known) const;

  void allow_only(const toml::table& table, const Names& keys) const;

  [[nodiscard]] const toml::table& table(const toml::node& value, std::string_view example) const;
  [[nodiscard]] std::string string(const toml::node& value, std::string_view example) const;
  [[nodiscard]] bool boolean(const toml::node& value) const;
  [[nodiscard]] std::int64_t whole(const toml::node& value, std::int64_t least, std::int64_t most) const;

  /// Returns the index in `known` of a string value.
  [[nodiscard]] std::size_t choice(const toml::node& value, std::string_view what, const Names& known) const;

  /// Reads a number. A string goes to `parse`, whose std::invalid_argument is shown after the quoted string.
  template <class Parse>
  [[nodiscard]] double number(const toml::node& value, Parse parse, std::string_view advice) const {
    if (const auto* whole = value.as_integer()) return static_cast<double>(whole->get());
    if (const auto* real = value.as_floating_point()) return real->get();
    if (!value.is_string()) refuse(value, "this is not a number", advice);
    try {
      return parse(value.as_string()->get());
    } catch (const std::invalid_argument& error) {
      refuse(value, text::quote(value.as_string()->get()) + " " + error.what(), advice);
    }
  }

 private:
  void check_nesting() const;

  std::string name_;
  std::string_view text_;
  toml::table top_;
};

}  // namespace fairfeed::document

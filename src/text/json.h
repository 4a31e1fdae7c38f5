// Writes JSON piece by piece, for output that is too large or too urgent to build as a tree first.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace fairfeed::text {

/// A streaming writer, which is RapidJSON's. Its output is ASCII, and so safe on a terminal. Bytes that are
/// not UTF-8 become U+FFFD.
class JsonWriter {
 public:
  /// A spaced writer puts a space after each comma and colon.
  enum class Style : std::uint8_t { compact, spaced };

  explicit JsonWriter(Style style = Style::compact);
  ~JsonWriter();

  JsonWriter& begin_object();
  JsonWriter& end_object();
  JsonWriter& begin_array();
  JsonWriter& end_array();
  JsonWriter& key(std::string_view name);

  JsonWriter& value(std::string_view text);
  JsonWriter& value(std::nullptr_t);
  /// Writes a number with at most that many significant digits, or with as many as it needs.
  JsonWriter& value(double number, int digits = 0);
  template <std::integral Whole>
  JsonWriter& value(Whole number) {
    return std::same_as<Whole, bool> ? raw(number != Whole{} ? "true" : "false")
                                     : whole(static_cast<std::int64_t>(number));
  }
  template <class Value>
  JsonWriter& value(const std::optional<Value>& given) {
    return given ? value(*given) : value(nullptr);
  }
  /// A value that is JSON already.
  JsonWriter& raw(std::string_view json);

  template <class... Value>
  JsonWriter& member(std::string_view name, const Value&... given) {
    return key(name).value(given...);
  }

  /// Starts a new line, indented by that many spaces, before whatever is written next.
  JsonWriter& new_line(std::size_t indent = 0);

  /// Returns what has been written since the last call. After a whole value, another may be begun.
  std::string take();

 private:
  struct State;

  JsonWriter& whole(std::int64_t number);

  std::unique_ptr<State> state_;
};

/// An object with the time now, the level and the message, and a line end.
std::string json_log_line(std::string_view level, std::string_view message);

}  // namespace fairfeed::text

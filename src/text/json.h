// Writes JSON piece by piece, for output that would be too large or too slow to build as a tree first.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace fairfeed::text {

/// A streaming writer that wraps RapidJSON's. Its output is ASCII, so it is safe on a terminal. Bytes that
/// are not valid UTF-8 become U+FFFD.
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
  /// Writes a number with at most `digits` significant digits, or with as many as it needs if that is 0.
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
  /// Writes a value that is already JSON, unchanged.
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

/// Returns a JSON object with the current time, the level and the message, followed by a newline.
std::string json_log_line(std::string_view level, std::string_view message);

}  // namespace fairfeed::text

#include "text/json.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <rapidjson/writer.h>

#include "text/utf8.h"

namespace fairfeed::text {

// Receives RapidJSON's output, and inserts white space between a separator and the token after it.
struct JsonOutput {
  using Ch = char;

  void Put(char letter) {  // NOLINT(readability-identifier-naming): the library's name
    if (is_before_a_token) add_space_before(letter);
    text += letter;
  }
  [[gnu::noinline]] void add_space_before(char letter) {
    if (letter == ',' || letter == ':') {
      if (gap.empty()) gap = " ";
    } else {
      is_before_a_token = false;
      text += std::exchange(gap, {});
    }
  }
  void Flush() {}  // NOLINT(readability-identifier-naming)

  std::string text;
  std::string gap;
  bool is_before_a_token = false;
};

// RapidJSON finds this overload by argument-dependent lookup.
// NOLINTNEXTLINE(readability-identifier-naming): the library's name
inline void PutUnsafe(JsonOutput& output, char letter) { output.Put(letter); }

namespace {

constexpr std::size_t usual_size = 120;

std::string with_bad_bytes_replaced(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const Character next = take_character(text);
    append_utf8(valid, next.valid ? next.code : 0xFFFD);
  }
  return valid;
}

}  // namespace

struct JsonWriter::State {
  using Writer = rapidjson::Writer<JsonOutput, rapidjson::UTF8<>, rapidjson::ASCII<>>;

  Writer& next_token() {
    output.is_before_a_token = style == Style::spaced;
    return writer;
  }

  Style style;
  JsonOutput output;
  Writer writer{output};
};

JsonWriter::JsonWriter(Style style) : state_(std::make_unique<State>()) {
  state_->style = style;
  state_->output.text.reserve(usual_size);
}
JsonWriter::~JsonWriter() = default;

// RapidJSON's stack has both of its pointers null or neither, which the analyzer cannot see.
// NOLINTBEGIN(clang-analyzer-core.NullPointerArithm)
JsonWriter& JsonWriter::begin_object() { return state_->next_token().StartObject(), *this; }
JsonWriter& JsonWriter::end_object() { return state_->next_token().EndObject(), *this; }
JsonWriter& JsonWriter::begin_array() { return state_->next_token().StartArray(), *this; }
// NOLINTEND(clang-analyzer-core.NullPointerArithm)
JsonWriter& JsonWriter::end_array() { return state_->next_token().EndArray(), *this; }
JsonWriter& JsonWriter::key(std::string_view name) { return value(name); }
JsonWriter& JsonWriter::value(std::nullptr_t) { return state_->next_token().Null(), *this; }
JsonWriter& JsonWriter::whole(std::int64_t number) { return state_->next_token().Int64(number), *this; }

JsonWriter& JsonWriter::value(std::string_view text) {
  // Most text needs no escape, and is appended whole instead of a letter at a time.
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; })) {
    state_->next_token().RawValue("\"", 1, rapidjson::kStringType);
    state_->output.text.append(text).push_back('"');
    return *this;
  }
  std::string valid;
  if (!is_ascii(text)) text = valid = with_bad_bytes_replaced(text);
  state_->next_token().String(text.empty() ? "" : text.data(), static_cast<rapidjson::SizeType>(text.size()));
  return *this;
}

JsonWriter& JsonWriter::value(double number, int digits) {
  if (!std::isfinite(number)) return value(nullptr);
  return raw(digits == 0 ? fmt::format("{}", number) : fmt::format("{:.{}g}", number, digits));
}

JsonWriter& JsonWriter::raw(std::string_view json) {
  state_->next_token().RawValue(json.data(), json.size(), rapidjson::kObjectType);
  return *this;
}

JsonWriter& JsonWriter::new_line(std::size_t indent) {
  state_->output.gap = '\n' + std::string(indent, ' ');
  return *this;
}

std::string JsonWriter::take() {
  if (state_->writer.IsComplete()) state_->writer.Reset(state_->output);
  return std::exchange(state_->output.text, {});
}

std::string json_log_line(std::string_view level, std::string_view message) {
  using namespace std::chrono_literals;
  const std::int64_t now = std::chrono::system_clock::now().time_since_epoch() / 1ms;
  JsonWriter json;
  json.begin_object().member("time", fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(now / 1'000), now % 1'000));
  return json.member("level", level).member("message", message).end_object().take() + '\n';
}

}  // namespace fairfeed::text

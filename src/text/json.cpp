#include "text/json.h"

#include <algorithm>
#include <chrono>

#include <fmt/chrono.h>
#include <nlohmann/json.hpp>

namespace fairfeed::text {

void append_json_string(std::string& json, std::string_view text) {
  const auto is_plain = [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  };
  if (std::ranges::all_of(text, is_plain)) {
    json.append(1, '"').append(text).push_back('"');
  } else {
    json +=
        nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
  }
}

std::string json_string(std::string_view text) {
  std::string json;
  append_json_string(json, text);
  return json;
}

std::string json_log_line(std::string_view level, std::string_view message) {
  using namespace std::chrono_literals;
  const std::int64_t now = std::chrono::system_clock::now().time_since_epoch() / 1ms;
  return fmt::format("{{\"time\":\"{:%FT%T}.{:03}Z\",\"level\":\"{}\",\"message\":{}}}\n",
                     fmt::gmtime(now / 1'000), now % 1'000, level, json_string(message));
}

}  // namespace fairfeed::text

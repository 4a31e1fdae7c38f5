#include "text/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <stdexcept>

#include <fmt/core.h>

#include "text/dates.h"
#include "text/utf8.h"

namespace fairfeed::text {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::string_view digits = "0123456789";
constexpr const char* not_a_duration = "is not a duration; write seconds, or one like 50ms, 1h30m or 1:30:00";

// Returns the digits of a number like "1,234,567", or nothing if `separator` does not group it in threes.
std::optional<std::string> ungrouped(std::string_view text, std::string_view separator) {
  const std::size_t lead = text.find_first_not_of(digits);
  if (lead == 0 || lead > 3 || text.front() == '0') return std::nullopt;
  std::string plain{text.substr(0, lead)};
  for (text.remove_prefix(lead); !text.empty(); text.remove_prefix(3)) {
    if (!text.starts_with(separator)) return std::nullopt;
    text.remove_prefix(separator.size());
    if (text.size() < 3 || text.find_first_not_of(digits) < 3) return std::nullopt;
    plain += text.substr(0, 3);
  }
  return plain;
}

// Rewrites an unsigned number in the form that from_chars reads.
std::string normalised(std::string_view text, DecimalMark mark) {
  std::size_t point = text.find_last_of(".,");
  if (point != npos && text.find(text[point]) != point) point = npos;  // a repeated mark separates thousands
  if (point != npos && text[point] != static_cast<char>(mark) && ungrouped(text, text.substr(point, 1))) {
    const auto whole = text.substr(0, point);
    const auto rest = text.substr(point + 1);
    throw std::invalid_argument(fmt::format("could be {0}{1} or {0}{2}{1}0; write one of those", whole, rest,
                                            static_cast<char>(mark)));
  }
  std::string plain{text.substr(0, point)};
  for (const std::string_view separator : {",", ".", " ", "'", "\xC2\xA0", "\xE2\x80\xAF"}) {
    if (auto joined = ungrouped(plain, separator)) plain = *joined;
  }
  if (point != npos) plain.append(".").append(text.substr(point + 1));
  return plain;
}

double unit_in_seconds(const std::string& name) {
  struct Unit {
    std::array<std::string_view, 5> names;
    double seconds;
  };
  static constexpr std::array<Unit, 6> units{{{{"us", "µs"}, 1e-6},
                                              {{"ms"}, 1e-3},
                                              {{"s", "sec", "secs", "second", "seconds"}, 1},
                                              {{"m", "min", "mins", "minute", "minutes"}, 60},
                                              {{"h", "hr", "hrs", "hour", "hours"}, 3'600},
                                              {{"d", "day", "days"}, 86'400}}};
  for (const Unit& unit : units) {
    if (!name.empty() && std::ranges::find(unit.names, name) != unit.names.end()) return unit.seconds;
  }
  throw std::invalid_argument(not_a_duration);
}

double clock_in_seconds(std::string_view text) {
  if (std::ranges::count(text, ':') == 1) {
    throw std::invalid_argument("could be hours or minutes; write all of H:MM:SS, or units, like 1h30m");
  }
  double seconds = 0;
  for (const auto& [end, scale] : {std::pair{'-', 86'400}, {':', 3'600}, {':', 60}}) {
    const std::size_t size = text.find(end);
    if (size == npos) continue;
    if (size == 0 || text.find_first_not_of(digits) != size) throw std::invalid_argument(not_a_duration);
    seconds += parse_number(text.substr(0, size)) * scale;
    text.remove_prefix(size + 1);
  }
  if (text.empty() || text.find_first_not_of("0123456789.,") != npos)
    throw std::invalid_argument(not_a_duration);
  return seconds + parse_number(text, text.find(',') == npos ? DecimalMark::point : DecimalMark::comma);
}

double units_in_seconds(std::string_view text, DecimalMark mark) {
  double seconds = 0;
  while (!text.empty()) {
    const std::size_t unit = text.find_first_not_of("0123456789.,");
    if (unit == 0 || unit == npos) throw std::invalid_argument(not_a_duration);
    const std::size_t end = std::min(text.find_first_of(digits, unit), text.size());
    const double scale = unit_in_seconds(folded(text.substr(unit, end - unit)));
    seconds += scale * parse_number(text.substr(0, unit), mark);
    text.remove_prefix(end);
  }
  // Rounding to nanoseconds makes 9ms equal to 0.009, which 9 * 0.001 is not in floating point.
  return seconds < 1e6 ? std::round(seconds * 1e9) / 1e9 : seconds;
}

// Data frames and databases write "2 days 03:04:05" or "1 day, 3:04:05".
double days_and_clock_in_seconds(std::string_view text) {
  const std::size_t space = text.rfind(' ');
  if (space == npos || text.find("day") > space) return clock_in_seconds(text);
  const std::string_view days = text.substr(0, text.find_last_not_of(", ", space) + 1);
  return units_in_seconds(days, DecimalMark::point) + clock_in_seconds(text.substr(space + 1));
}

// Returns 1 for K, KB, Ki or KiB in any case, 2 for M and so on, and 0 for anything else.
int size_power(std::string_view written) {
  const std::string unit = folded(written);
  if (unit.empty()) return 0;
  const std::string rest = unit.substr(1);
  if (!rest.empty() && rest != "b" && rest != "i" && rest != "ib") return 0;
  return static_cast<int>(std::string_view{"kmgtp"}.find(unit[0]) + 1);
}

}  // namespace

double parse_number(std::string_view text, DecimalMark mark) {
  text = trimmed(text);
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  if (mark == DecimalMark::point && !text.empty() && text[0] >= '0' && text[0] <= '9') {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error == std::errc{} && end == text.data() + text.size()) return negative ? -value : value;
  }

  const std::string plain = normalised(text, mark);
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), value);
  if (error != std::errc{} || end != plain.data() + plain.size() || !std::isfinite(value) ||
      plain[0] == '-') {
    throw std::invalid_argument("is not a number");
  }
  return negative ? -value : value;
}

std::int64_t parse_whole(std::string_view text, std::int64_t least, std::int64_t most, DecimalMark mark) {
  const double number = parse_number(text, mark);
  if (number != std::floor(number) || number < static_cast<double>(least) ||
      number > static_cast<double>(most)) {
    throw std::invalid_argument(fmt::format("is not a whole number from {} to {}", least, most));
  }
  return static_cast<std::int64_t>(number);
}

std::chrono::duration<double> parse_duration(std::string_view text, DecimalMark mark) {
  using Seconds = std::chrono::duration<double>;
  text = trimmed(text);
  if (!text.empty() && std::ranges::all_of(text, [](char c) { return (c >= '0' && c <= '9') || c == '.'; }))
    return Seconds{parse_number(text, mark)};
  if (text.starts_with('-')) throw std::invalid_argument("is negative");
  if (text.find(':') != npos) return Seconds{days_and_clock_in_seconds(text)};
  if (text.empty()) throw std::invalid_argument(not_a_duration);
  if (digits.find(text.back()) == npos) return Seconds{units_in_seconds(text, mark)};
  if (text.find_first_of("dhms") != npos) throw std::invalid_argument(not_a_duration);
  return Seconds{parse_number(text, mark)};
}

double parse_size(std::string_view text, DecimalMark mark) {
  text = trimmed(text);
  const std::size_t digits_end = text.find_last_of(digits) + 1;
  const int power = size_power(text.substr(digits_end));
  return std::ldexp(parse_number(power > 0 ? text.substr(0, digits_end) : text, mark), 10 * power);
}

double parse_quantity(std::string_view text, DecimalMark mark) {
  text = trimmed(text);
  if (looks_like_date(text)) return parse_date(text).count();
  const std::string_view unit = trimmed(text.substr(text.find_last_of(digits) + 1));
  const bool is_size = unit != "m" && size_power(unit) > 0;
  if (is_size || text.find_first_of(":dhmsDHMS") == npos || text.find_first_of(digits) == npos) {
    return parse_size(text, mark);
  }
  return parse_duration(text, mark).count();
}

std::string format_count(std::int64_t count) {
  std::string text = std::to_string(count);
  for (std::size_t at = text.size(); at > (count < 0 ? 4U : 3U); at -= 3) text.insert(at - 3, ",");
  return text;
}

std::string format_count(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : "s");
}

std::string format_size(double bytes) {
  std::string_view units = " KMGTP";
  for (; bytes >= 1'000 && units.size() > 1; units.remove_prefix(1)) bytes /= 1'024;
  return fmt::format("{:.3g}{}", std::round(bytes * 10) / 10, units[0] == ' ' ? "" : units.substr(0, 1));
}

std::string format_duration(std::chrono::microseconds duration) {
  const double seconds = std::chrono::duration<double>(duration).count();
  if (seconds < 0.00995) return fmt::format("{:.1f}ms", seconds * 1'000);
  if (seconds < 0.9995) return fmt::format("{:.0f}ms", seconds * 1'000);
  if (seconds < 59.95) return fmt::format("{:.1f}s", seconds);
  const std::int64_t whole = std::llround(seconds);
  if (whole < 3'600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  if (whole < 86'400) return fmt::format("{}h{:02}m", whole / 3'600, whole / 60 % 60);
  return fmt::format("{}d{:02}h", whole / 86'400, whole / 3'600 % 24);
}

}  // namespace fairfeed::text

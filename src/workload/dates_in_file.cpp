#include "workload/dates_in_file.h"

#include <array>
#include <charconv>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include "text/dates.h"
#include "text/utf8.h"

namespace fairfeed::workload {
namespace {

constexpr std::size_t lines_searched_for_a_day = 200'000;

// A date like 1/13/2027 or 13.1.27.
struct YearLast {
  static std::optional<YearLast> at_start_of(std::string_view text) {
    YearLast date;
    char mark = 0;
    for (std::size_t part = 0; part < 3; ++part) {
      const std::size_t size = std::min(text.find_first_not_of("0123456789"), text.size());
      if (size == 0 || size > (part == 2 ? 4 : 2)) return std::nullopt;
      std::from_chars(text.data(), text.data() + size, date.numbers.at(part));
      text.remove_prefix(size);
      if (part == 2) break;
      if (text.find_first_of("/.-") != 0 || (part == 1 && text[0] != mark)) return std::nullopt;
      mark = text[0];
      text.remove_prefix(1);
    }
    date.rest = text;
    return date;
  }

  // With two digits, the year might be the first number.
  [[nodiscard]] bool has_whole_year() const { return numbers[2] >= 1'000; }
  [[nodiscard]] std::optional<bool> shows_day_first() const {
    if (!has_whole_year() || (numbers[0] > 12) == (numbers[1] > 12)) return std::nullopt;
    return numbers[0] > 12;
  }

  std::array<int, 3> numbers{};
  std::string_view rest;
};

// Returns whether it is like 20270131093000.
bool is_compact(std::string_view value) {
  return value.size() == 14 && (value.starts_with("19") || value.starts_with("20")) &&
         value.find_first_not_of("0123456789") == std::string_view::npos;
}

std::optional<bool> day_first_in(std::string_view line) {
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (at > 0 && std::string_view{",;|\t\" "}.find(line[at - 1]) == std::string_view::npos) continue;
    const std::optional<YearLast> date = YearLast::at_start_of(line.substr(at));
    if (const std::optional<bool> shown = date ? date->shows_day_first() : std::nullopt) return shown;
  }
  return std::nullopt;
}

// Parses a date whose time of day may end in AM or PM.
std::chrono::duration<double> at_time_of_day(const std::string& day, std::string_view time) {
  const std::string lower = text::folded(time);
  if (!lower.ends_with("am") && !lower.ends_with("pm")) return text::parse_date(day + std::string{time});
  const std::chrono::hours half_a_day{12};
  const auto midnight = text::parse_date(day);
  auto since = text::parse_date(day + " " + lower.substr(0, lower.size() - 2)) - midnight;
  if (since >= half_a_day) since -= half_a_day;
  return midnight + since + half_a_day * (lower.ends_with("pm") ? 1 : 0);
}

}  // namespace

bool DatesInFile::is_date(std::string_view value) {
  return text::looks_like_date(value) || is_compact(value) || YearLast::at_start_of(value).has_value();
}

std::chrono::duration<double> DatesInFile::parse(std::string_view value) {
  if (is_compact(value)) {
    const auto two = [&](std::size_t at) { return value.substr(at, 2); };
    return text::parse_date(
        fmt::format("{}-{}-{} {}:{}:{}", value.substr(0, 4), two(4), two(6), two(8), two(10), two(12)));
  }
  const std::optional<YearLast> date = YearLast::at_start_of(value);
  if (!date) return text::parse_date(value);
  const auto [first, second, year] = date->numbers;
  const std::optional<bool> shown = date->shows_day_first();
  if (!is_day_first_) is_day_first_ = shown;
  if (!is_day_first_ && first != second && !std::exchange(has_looked_, true)) is_day_first_ = look_ahead();
  if (!date->has_whole_year() || (!is_day_first_ && first != second))
    throw std::invalid_argument("could have its day or its month first; write dates like 2027-01-31 09:30");
  if (shown && shown != is_day_first_) {
    throw std::invalid_argument(
        "has its day and month the other way round from other rows; write dates like 2027-01-31 09:30");
  }
  const auto [month, day] = is_day_first_ == true ? std::pair{second, first} : std::pair{first, second};
  return at_time_of_day(fmt::format("{}-{}-{}", year, month, day), date->rest);
}

std::optional<bool> DatesInFile::look_ahead() {
  for (const std::string& line : lines_.peek(lines_searched_for_a_day)) {
    if (const std::optional<bool> shown = day_first_in(line)) return shown;
  }
  return std::nullopt;
}

}  // namespace fairfeed::workload

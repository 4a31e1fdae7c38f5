#include "slurm/values.h"

#include <strings.h>

#include <charconv>
#include <cmath>
#include <ctime>

#include <fmt/chrono.h>

#include "job/job.h"
#include "slurm/flags.h"

namespace fairfeed::slurm {
namespace {

constexpr std::int64_t largest_value = 1'000'000'000;

// Returns the number that the text starts with, and leaves the rest in it.
std::optional<std::int64_t> take_whole(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  const std::optional<std::int64_t> number = whole_in(digits);
  return number <= largest_value ? number : std::nullopt;
}

std::optional<double> relative_time(std::string_view value) {
  if (value.empty()) return seconds_now();
  const char sign = value[0];
  value.remove_prefix(1);
  const std::optional<std::int64_t> count = take_whole(value);
  if (!count || (sign != '+' && sign != '-')) return std::nullopt;
  for (const auto& [unit, seconds] : {std::pair<std::string_view, double>{"seconds", 1},
                                      {"minutes", 60},
                                      {"hours", 3'600},
                                      {"days", 86'400},
                                      {"weeks", 604'800}}) {
    if (is_named(value, unit.substr(0, value.size())))
      return seconds_now() + (sign == '+' ? seconds : -seconds) * static_cast<double>(*count);
  }
  return std::nullopt;
}

std::optional<double> absolute_time(std::string value, bool is_next) {
  const bool is_tomorrow = is_named(value, "tomorrow");
  if (is_tomorrow || is_named(value, "today")) is_next = false;
  for (const auto& [name, hour] : {std::pair{"today", 0},
                                   {"tomorrow", 0},
                                   {"midnight", 0},
                                   {"elevenses", 11},
                                   {"noon", 12},
                                   {"fika", 15},
                                   {"teatime", 16}}) {
    if (is_named(value, name)) value = std::to_string(hour) + ":00";
  }
  const std::time_t now = std::time(nullptr);
  for (const std::string_view format :
       {"%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p", "%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S",
        "%m/%d", "%m/%d/%y", "%m/%d-%H:%M", "%m/%d/%y-%H:%M", "%m/%d/%y-%H:%M:%S", "%m.%d.%y", "%m%d%y"}) {
    std::tm local{};
    ::localtime_r(&now, &local);
    local.tm_hour = local.tm_min = local.tm_sec = 0;
    const char* rest = ::strptime(value.c_str(), std::string{format}.c_str(), &local);
    if (rest == nullptr || *rest != '\0') continue;
    local.tm_isdst = -1;
    std::tm today = local;
    const bool has_passed = format.find("%d") == std::string_view::npos && std::mktime(&today) < now;
    if (is_tomorrow || (is_next && has_passed)) ++local.tm_mday;
    return static_cast<double>(std::mktime(&local));
  }
  return std::nullopt;
}

}  // namespace

Words split(std::string_view list, char separator) {
  Words parts(1);
  bool is_inside = false;
  for (const char letter : list) {
    is_inside = letter == '[' || (is_inside && letter != ']');
    letter == separator && !is_inside ? static_cast<void>(parts.emplace_back())
                                      : parts.back().push_back(letter);
  }
  std::erase(parts, "");
  return parts;
}

bool is_named(std::string_view written, std::string_view name) {
  return std::ranges::equal(written, name, [](unsigned char one, unsigned char other) {
    return std::tolower(one) == std::tolower(other);
  });
}

std::optional<std::int64_t> whole_in(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() && text[0] != '-' ? std::optional{number} : std::nullopt;
}

std::int64_t minutes_in(std::string_view flag, const std::string& value) {
  if (is_named(value, "UNLIMITED") || is_named(value, "INFINITE") || value == "-1") return 0;
  const std::map<std::string, std::vector<std::int64_t>> units{{"", {60}},
                                                               {":", {60, 1}},
                                                               {"::", {3'600, 60, 1}},
                                                               {"-", {86'400, 3'600}},
                                                               {"-:", {86'400, 3'600, 60}},
                                                               {"-::", {86'400, 3'600, 60, 1}}};
  std::string marks;
  std::vector<std::int64_t> numbers;
  for (std::string_view rest = value; const std::optional<std::int64_t> number = take_whole(rest);
       rest.remove_prefix(1)) {
    numbers.push_back(*number);
    if (rest.empty()) break;
    marks += rest[0];
  }
  if (!units.contains(marks) || numbers.size() != marks.size() + 1)
    refuse_value(flag, value, "minutes, HH:MM:SS or DAYS-HH:MM:SS");
  std::int64_t seconds = 0;
  for (std::size_t at = 0; at < numbers.size(); ++at) seconds += numbers[at] * units.at(marks)[at];
  return (seconds + 59) / 60;
}

std::int64_t megabytes_in(std::string_view flag, const std::string& value) {
  std::string_view unit = value;
  const std::optional<std::int64_t> number = take_whole(unit);
  if (number && unit.empty()) return *number;
  for (std::int64_t kilobytes = 1; const std::string name : {"K", "M", "G", "T"}) {
    if (number && (is_named(unit, name) || is_named(unit, name + "B") || is_named(unit, name + "iB")))
      return (*number * kilobytes + 1'023) / 1'024;
    kilobytes *= 1'024;
  }
  refuse_value(flag, value, "a whole number of megabytes, or one like 8G");
}

double time_in(std::string_view flag, const std::string& value, bool is_next) {
  const std::optional<double> time = is_named(value.substr(0, 3), "now")
                                         ? relative_time(std::string_view{value}.substr(3))
                                         : absolute_time(value, is_next);
  if (!time) refuse_value(flag, value, "a time like 16:00, 2027-01-31T09:30 or now+2hours");
  return std::max(*time, 0.0);
}

double seconds_now() { return job::seconds(job::wall_now()); }

std::string date_of(const Json& seconds, std::string_view unknown) {
  if (seconds.is_null()) return std::string{unknown};
  return fmt::format("{:%FT%T}", fmt::localtime(static_cast<std::time_t>(seconds.get<double>())));
}

std::string clock_of(double seconds, bool is_short) {
  const auto whole = static_cast<std::int64_t>(std::max(seconds, 0.0));
  const std::int64_t hours = whole / 3'600;
  const std::int64_t minutes = whole / 60 % 60;
  if (hours >= 24) return fmt::format("{}-{:02}:{:02}:{:02}", hours / 24, hours % 24, minutes, whole % 60);
  if (is_short && hours == 0) return fmt::format("{}:{:02}", minutes, whole % 60);
  return fmt::format("{:0{}}:{:02}:{:02}", hours, is_short ? 1 : 2, minutes, whole % 60);
}

std::string memory_of(double bytes) {
  auto count = static_cast<std::int64_t>(std::ceil(bytes / megabyte));
  if (count == 0) return "0";
  std::string_view units = "MGT";
  for (; units.size() > 1 && count % 1'024 == 0; units.remove_prefix(1)) count /= 1'024;
  return fmt::format("{}{}", count, units[0]);
}

std::string ranges_of(std::span<const std::int64_t> numbers) {
  std::string text;
  for (std::size_t from = 0, to = 0; from < numbers.size(); from = ++to) {
    while (to + 1 < numbers.size() && numbers[to + 1] == numbers[to] + 1) ++to;
    text += fmt::format("{}{}", text.empty() ? "" : ",", numbers[from]);
    if (to > from) text += fmt::format("-{}", numbers[to]);
  }
  return text;
}

}  // namespace fairfeed::slurm

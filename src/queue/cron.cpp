#include "queue/cron.h"

#include <absl/time/time.h>

#include <array>
#include <charconv>
#include <iterator>
#include <sstream>

#include <fmt/format.h>

#include "job/fields.h"
#include "text/display.h"
#include "text/utf8.h"

namespace fairfeed::queue {
namespace {

struct CronField {
  std::string_view what;
  unsigned least;
  unsigned most;
  std::string_view names{};  // of three letters each
};

constexpr std::array<CronField, 5> cron_fields{
    {{"minute", 0, 59},
     {"hour", 0, 23},
     {"day of the month", 1, 31},
     {"month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"},
     {"day of the week", 0, 7, "sun mon tue wed thu fri sat"}}};

std::string spelled_out(const std::string& expression) {
  const std::map<std::string, std::string> words{{"@hourly", "0 * * * *"},   {"@daily", "0 0 * * *"},
                                                 {"@midnight", "0 0 * * *"}, {"@weekly", "0 0 * * 0"},
                                                 {"@monthly", "0 0 1 * *"},  {"@yearly", "0 0 1 1 *"},
                                                 {"@annually", "0 0 1 1 *"}};
  return words.contains(expression) ? words.at(expression) : expression;
}

std::optional<unsigned> value_of(std::string_view word, const CronField& field) {
  if (const std::size_t at = field.names.find(word);
      word.size() == 3 && at != std::string_view::npos && at % 4 == 0)
    return field.least + static_cast<unsigned>(at / 4);
  unsigned value = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
  if (error != std::errc{} || end != word.end() || value < field.least || value > field.most)
    return std::nullopt;
  return value;
}

// A field is a list of items such as 5, 1-5, *, */10 and 9-17/2.
std::bitset<60> values_of(const std::string& written, const CronField& field) {
  std::bitset<60> values;
  std::istringstream items{written + ','};
  for (std::string item; std::getline(items, item, ',');) {
    const std::size_t slash = item.find('/');
    const std::string range = item.substr(0, slash);
    const std::size_t dash = range.find('-');
    const auto first = range == "*" ? field.least : value_of(range.substr(0, dash), field);
    auto last = range == "*" || slash != std::string::npos ? field.most : first;
    if (dash != std::string::npos) last = value_of(range.substr(dash + 1), field);
    const auto step = slash == std::string::npos ? 1 : value_of(item.substr(slash + 1), {"", 1, field.most});
    if (!first || !last || !step || *last < *first) {
      job::refuse_field("cron", fmt::format("has {} for the {}, which goes from {} to {}", text::quote(item),
                                            field.what, field.least, field.most));
    }
    for (unsigned value = *first; value <= *last; value += *step) values.set(value);
  }
  return values;
}

// Abseil would also load a file from anywhere, if it were given a path.
absl::TimeZone zone_named(const std::string& name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view{"/_+-"}.find(static_cast<char>(letter)) != std::string_view::npos;
  };
  absl::TimeZone zone;
  if (name.empty() || name.starts_with('/') || !std::ranges::all_of(name, is_plain) ||
      !absl::LoadTimeZone(name, &zone))
    job::refuse_field(
        "zone",
        fmt::format("is {}, which the server does not know; write one like Europe/Paris", text::quote(name)));
  return zone;
}

std::vector<absl::Time> instants_at(const absl::TimeZone& zone, absl::CivilMinute time,
                                    bool follows_the_clocks) {
  using Lookup = absl::TimeZone::TimeInfo;
  const Lookup found = zone.At(time);
  if (found.kind == Lookup::SKIPPED)
    return follows_the_clocks ? std::vector<absl::Time>{} : std::vector<absl::Time>{found.trans};
  if (found.kind == Lookup::REPEATED && follows_the_clocks) return {found.pre, found.post};
  return {found.pre};
}

}  // namespace

Cron::Cron(const std::string& expression, std::string zone) : zone_(std::move(zone)) {
  zone_named(zone_);
  std::istringstream stream{spelled_out(text::folded(expression))};
  const std::vector<std::string> words{std::istream_iterator<std::string>{stream}, {}};
  if (words.size() != cron_fields.size())
    job::refuse_field(
        "cron", "must have five fields, as in '0 2 * * *': minute, hour, day, month and day of the week");
  for (std::size_t index = 0; Values * values : {&minutes_, &hours_, &days_, &months_, &weekdays_}) {
    *values = values_of(words[index], cron_fields.at(index));
    ++index;
  }
  weekdays_[7] = weekdays_[0] || weekdays_[7];
  takes_either_day_ = !words[2].starts_with('*') && !words[4].starts_with('*');
}

// The 29th of February falls on each day of the week within forty years.
std::optional<WallTime> Cron::next_after(WallTime time) const {
  constexpr int days_searched = 40 * 366;
  const absl::TimeZone zone = zone_named(zone_);
  const absl::CivilDay today = absl::ToCivilDay(absl::FromUnixMicros(time.time_since_epoch().count()), zone);
  const auto has = [](const Values& values, int value) {
    return values.test(static_cast<std::size_t>(value));
  };
  for (absl::CivilDay day = today; day < today + days_searched; ++day) {
    const bool by_number = has(days_, day.day());
    const bool by_weekday = has(weekdays_, static_cast<int>(absl::GetWeekday(day)) + 1);
    if (!has(months_, day.month()) ||
        !(takes_either_day_ ? by_number || by_weekday : by_number && by_weekday))
      continue;
    WallTime first = WallTime::max();
    for (absl::CivilMinute minute = day; minute < day + 1; ++minute) {
      if (!has(hours_, minute.hour()) || !has(minutes_, minute.minute())) continue;
      for (const absl::Time found : instants_at(zone, minute, hours_.count() == 24)) {
        const WallTime instant{Duration{absl::ToUnixMicros(found)}};
        if (instant > time) first = std::min(first, instant);
      }
    }
    if (first != WallTime::max()) return first;
  }
  return std::nullopt;
}

}  // namespace fairfeed::queue

#include "workload/column_names.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <stdexcept>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "text/display.h"
#include "text/utf8.h"
#include "workload/dates_in_file.h"

namespace fairfeed::workload {
namespace {

using Words = std::vector<std::string_view>;

const Words& usual_names_of(std::string_view ours) {
  static const std::map<std::string_view, Words> names{
      {"user",
       {"user", "username", "userid", "uid", "owner", "tenant", "tenantid", "customer", "customerid",
        "client", "clientid", "account", "accountid"}},
      {"arrival", {"arrival",     "arrivaltime", "arrivedat",  "submit",         "submittime",
                   "submitted",   "submittedat", "submission", "submissiontime", "enqueuedat",
                   "enqueuetime", "queuedat",    "queued",     "queuetime",      "enqueued",
                   "qtime",       "created",     "createdat",  "createtime",     "creationtime"}},
      {"timestamp", {"timestamp"}},
      {"runtime", {"runtime", "duration", "elapsed", "elapsedtime", "exectime", "executiontime"}},
      {"start", {"start", "starttime", "started", "startedat", "begin", "begintime"}},
      {"end",
       {"end", "endtime", "ended", "endedat", "finish", "finishtime", "finished", "finishedat",
        "completedat"}}};
  return names.at(ours);
}

// Returns a name's letters and digits, and apart from them its last word if that is a unit of time.
Column taken_apart(std::string_view name) {
  static const std::map<std::string_view, std::string_view> units{
      {"us", "us"},     {"micros", "us"}, {"microseconds", "us"},
      {"ms", "ms"},     {"millis", "ms"}, {"milliseconds", "ms"},
      {"s", ""},        {"sec", ""},      {"secs", ""},
      {"seconds", ""},  {"min", "m"},     {"mins", "m"},
      {"minutes", "m"}, {"h", "h"},       {"hours", "h"},
      {"days", "d"}};
  std::string letters;
  std::size_t last_word = 0;
  bool is_between_words = false;
  for (const char letter : name) {
    const bool is_a_mark = std::ispunct(static_cast<unsigned char>(letter)) != 0 || letter == ' ';
    if (is_between_words && !is_a_mark) last_word = letters.size();
    if (!is_a_mark) letters += letter;
    is_between_words = is_a_mark;
  }
  const auto unit = units.find(std::string_view{letters}.substr(last_word));
  if (unit == units.end()) return {letters, ""};
  return {letters.substr(0, last_word), std::string{unit->second}};
}

bool is_in_seconds(std::string_view name) {
  return name.ends_with("_s") || name.find("sec") != std::string_view::npos;
}

std::optional<double> bare_number(std::string_view value) try {
  return text::parse_number(value);
} catch (const std::invalid_argument&) {
  return std::nullopt;
}

class ColumnChooser {
 public:
  ColumnChooser(Columns given, const Record& first) : columns_(std::move(given)), first_(first) {
    for (const Field& field : first.fields) names_.push_back(field.name);
    take("user", "user");
    if (!take("runtime", "runtime") && !(take("end", "end") && take("start", "start"))) columns_.erase("end");
    // A timestamp may be of the job's end, so it is the last choice.
    if (!take("arrival", "arrival") && !take("arrival", "start") && !take_mapped_start())
      take("arrival", "timestamp");
  }

  void report(std::vector<std::string>& notices) const {
    if (!taken_.empty())
      notices.push_back(fmt::format("took {}; --column chooses others", fmt::join(taken_, ", ")));
    if (!has("user")) {
      notices.emplace_back(
          "warning: no column names a user, so all the jobs are one user's; if one does, give --column "
          "user=NAME");
    }
    if (has_guessed_milliseconds_ && column_of("runtime").unit.empty() &&
        bare_number(value_in(column_of("runtime"))) && !is_in_seconds(column_of("runtime").theirs)) {
      notices.push_back(
          fmt::format("warning: the run times were read as seconds, though the arrivals are in ms; if they "
                      "are too, give --column runtime={}:ms",
                      text::quote(column_of("runtime").theirs)));
    }
    if (std::optional<std::string> doubt = has("arrival") ? unread_time_of_day() : unread_times())
      notices.push_back(std::move(*doubt));
  }

  [[nodiscard]] ChosenColumns chosen() const {
    return {columns_, has("user"), !has("runtime") && columns_.contains("end")};
  }

 private:
  [[nodiscard]] bool has(const std::string& ours) const {
    return columns_.contains(ours) || std::ranges::count(names_, ours) > 0;
  }

  [[nodiscard]] Column column_of(const std::string& ours) const {
    return columns_.contains(ours) ? columns_.at(ours) : Column{ours, ""};
  }

  [[nodiscard]] std::string_view value_in(const Column& column) const {
    const auto field = std::ranges::find(first_.fields, column.theirs, &Field::name);
    return field == first_.fields.end() ? "" : text::trimmed(field->value);
  }

  [[nodiscard]] std::optional<std::string> unread_times() const {
    const auto unread = std::ranges::find_if(first_.fields, [](const Field& field) {
      const double number = bare_number(field.value).value_or(0);
      return DatesInFile::is_date(field.value) || (number > 1e9 && number < 3e9) ||
             (number > 1e12 && number < 3e12) ||
             (field.value.find(':') != std::string::npos && !usual_columns("arrival", {field.name}).empty());
    });
    if (unread == first_.fields.end()) return std::nullopt;
    const double number = bare_number(unread->value).value_or(0);
    return fmt::format(
        "warning: every job arrives at once, though the column {0} seems to hold times; to use it, give "
        "--column arrival={0}{1}",
        text::quote(unread->name), number > 1e12 && number < 3e12 ? ":ms" : "");
  }

  [[nodiscard]] std::optional<std::string> unread_time_of_day() const {
    const std::string_view arrival = value_in(column_of("arrival"));
    if (!DatesInFile::is_date(arrival) || arrival.size() > std::string_view{"2027-01-31"}.size())
      return std::nullopt;
    const auto unread = std::ranges::find_if(first_.fields, [&](const Field& field) {
      return field.value.find(':') <= 2 &&
             (field.name == "time" || !usual_columns("arrival", {field.name}).empty());
    });
    if (unread == first_.fields.end()) return std::nullopt;
    return fmt::format(
        "warning: the arrivals have no time of day, and the column {} was not read; join the two in one "
        "column",
        text::quote(unread->name));
  }

  bool take_mapped_start() {
    const auto start = columns_.find("start");
    if (start == columns_.end() || !columns_.contains("end")) return false;
    taken_.push_back(text::quote(start->second.theirs) + " as the arrival");
    return columns_.emplace("arrival", start->second).second;
  }

  // Returns whether `ours` has a column now. A column of times counts only if it starts with one.
  bool take(const std::string& ours, std::string_view meaning) {
    const bool is_a_time = ours != "user" && ours != "runtime";
    if (is_part_of_every_job(ours) ? has(ours) : columns_.contains(ours)) return true;
    for (Column& column : usual_columns(meaning, names_)) {
      const std::string_view value = value_in(column);
      const bool is_date = DatesInFile::is_date(value);
      const double number = is_date ? 0 : bare_number(value).value_or(0);
      if (is_a_time && !bare_number(value) && !is_hole(value) && !is_date) continue;
      if (is_a_time && column.unit.empty() && number > 1e11) {
        column.unit = number > 1e14 ? "us" : "ms";
        has_guessed_milliseconds_ = column.unit == "ms";
      }
      taken_.push_back(fmt::format("{}{}{} as the {}", text::quote(column.theirs),
                                   column.unit.empty() ? "" : " in ", column.unit, ours));
      columns_.emplace(ours, std::move(column));
      return true;
    }
    return false;
  }

  Columns columns_;
  const Record& first_;
  std::vector<std::string> names_;
  std::vector<std::string> taken_;
  bool has_guessed_milliseconds_ = false;
};

}  // namespace

bool is_hole(std::string_view value) {
  constexpr std::array<std::string_view, 12> holes{"",    "NaT", "NULL", "null", "\\N",     "NA",
                                                   "N/A", "NaN", "nan",  "None", "Unknown", "-1"};
  return std::ranges::find(holes, value) != holes.end();
}

ChosenColumns choose_columns(const Columns& given, const Record& first, std::vector<std::string>& notices) {
  const ColumnChooser chooser{given, first};
  chooser.report(notices);
  return chooser.chosen();
}

std::vector<Column> usual_columns(std::string_view ours, const std::vector<std::string>& names) {
  std::multimap<std::string, Column, std::less<>> by_letters;
  for (const std::string& name : names) {
    const auto [letters, unit] = taken_apart(name);
    by_letters.emplace(letters, Column{name, unit});
  }
  std::vector<Column> found;
  for (const std::string_view usual : usual_names_of(ours)) {
    for (auto [each, end] = by_letters.equal_range(usual); each != end; ++each) found.push_back(each->second);
  }
  return found;
}

}  // namespace fairfeed::workload

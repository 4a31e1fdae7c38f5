// Reads a job file as a trace, or any other table whose columns --column maps to ours.
#include <algorithm>
#include <array>
#include <stdexcept>

#include <fmt/core.h>

#include "text/dates.h"
#include "text/display.h"
#include "text/utf8.h"
#include "workload/job_file.h"
#include "workload/records.h"
#include "workload/trace_builder.h"

namespace fairfeed::workload {
namespace {

// Returns whether `value` is one of the ways in which databases and data frames write a missing value.
bool is_hole(std::string_view value) {
  constexpr std::array<std::string_view, 11> holes{"",    "NULL", "null", "\\N",     "NA", "N/A",
                                                   "NaN", "nan",  "None", "Unknown", "-1"};
  return std::ranges::find(holes, value) != holes.end();
}

// Returns whether `value` starts with a date like 01/02/2027 or 1.2.27, whose day and month are ambiguous.
bool starts_with_day_or_month(std::string_view value) {
  const auto mark_after = [&](std::size_t at) {
    const std::size_t end = std::min(at + 2, value.size());
    while (at < end && value[at] >= '0' && value[at] <= '9') ++at;
    return at < value.size() && (value[at] == '/' || value[at] == '.' || value[at] == '-') ? at : 0;
  };
  const std::size_t first = mark_after(0);
  const std::size_t second = first > 0 ? mark_after(first + 1) : 0;
  return second > 0 && value[first] == value[second];
}

// Returns whether a first line looks like a data row of sacct, such as 123|ann|2027-01-31T09:30:00|...
bool lacks_sacct_header(std::string_view line) {
  const std::size_t time = line.find('T');
  return line.find('|') != std::string_view::npos && line[0] >= '0' && line[0] <= '9' &&
         time != std::string_view::npos && line.find(':', time) != std::string_view::npos;
}

// Reads one of fairfeed's columns, under whatever name this file gives it.
class TraceColumn {
 public:
  TraceColumn(const TraceFile& file, const std::string& ours)
      : column_{ours, ""}, may_be_negative_(ours == "priority" || ours == "user") {
    const auto found = file.columns.find(ours);
    is_foreign_ = found != file.columns.end();
    if (is_foreign_) column_ = found->second;
  }

  [[nodiscard]] const std::string& name() const { return column_.theirs; }

  /// Returns whether --column mapped it. Such a column may have missing values, which a job file's may not.
  [[nodiscard]] bool is_foreign() const { return is_foreign_; }

  /// Returns the column's trimmed value, or "" if it is missing. Its position is cached for the next record.
  std::string_view in(const Record& record) {
    if (name().empty()) return {};
    if (at_ >= record.fields.size() || record.fields[at_].name != name()) {
      at_ = static_cast<std::size_t>(std::ranges::find(record.fields, name(), &Field::name) -
                                     record.fields.begin());
    }
    const std::string_view value = at_ < record.fields.size() ? text::trimmed(record.fields[at_].value) : "";
    return is_foreign_ && is_hole(value) && (value != "-1" || !may_be_negative_) ? "" : value;
  }

  [[nodiscard]] bool is_cut_off(const Record& record) const {
    return at_ < record.fields.size() && at_ + record.missing >= record.fields.size();
  }

  [[nodiscard]] std::string with_unit(std::string_view value) const {
    return value.empty() ? std::string{} : std::string{value} + column_.unit;
  }

  /// Parses the value, if any. Puts the column's name and value before the message of a
  /// std::invalid_argument.
  template <class Parse>
  auto read(const Record& record, Parse parse) -> std::optional<decltype(parse(""))> {
    const std::string_view value = in(record);
    if (value.empty()) return std::nullopt;
    try {
      return column_.unit.empty() ? parse(value) : parse(with_unit(value));
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(
          fmt::format("{} {} {}", text::printable(name()), text::quote(value), error.what()));
    }
  }

 private:
  Column column_;
  bool may_be_negative_;
  bool is_foreign_ = false;
  std::size_t at_ = 0;
};

class TableTraceReader {
 public:
  TableTraceReader(const TraceFile& file, TraceBuilder& builder, text::DecimalMark mark)
      : builder_(builder),
        mark_(mark),
        user_(file, "user"),
        id_(file, "id"),
        arrival_(file, "arrival"),
        runtime_(file, "runtime"),
        estimate_(file, "estimate"),
        timeout_(file, "timeout"),
        priority_(file, "priority") {
    for (const std::string& name : builder.labels()) labels_.emplace_back(file, name);
    row_.labels.resize(labels_.size());
  }

  // Adds the record to the trace, or counts it as skipped. Throws std::invalid_argument if it is invalid.
  void read(const Record& record) {
    const auto duration = [&](std::string_view value) {
      return checked_runtime(text::parse_duration(value, mark_));
    };
    row_.where = record.where;
    row_.user = user_.in(record);
    row_.arrival = arrival_.read(record, [&](std::string_view value) { return arrival(value); });
    const std::optional<core::Duration> runtime = runtime_.read(record, duration);
    if (!runtime) return lacks(record, runtime_, Skip::no_runtime);
    if (row_.user.empty()) return lacks(record, user_, Skip::no_user);
    if (!row_.arrival && arrival_.is_foreign() && !arrival_.name().empty())
      return lacks(record, arrival_, Skip::no_arrival);

    const auto timeout = [&](std::string_view value) { return parse_timeout(value, mark_); };
    const auto priority = [&](std::string_view value) { return parse_priority(value, mark_); };
    row_.id = id_.in(record);
    row_.runtime = *runtime;
    row_.estimate = estimate_.read(record, duration).value_or(core::Duration{});
    row_.timeout = timeout_.read(record, timeout).value_or(core::Duration{});
    row_.priority = priority_.read(record, priority).value_or(0);
    for (std::size_t i = 0; i < labels_.size(); ++i)
      row_.labels[i] = labels_[i].with_unit(labels_[i].in(record));
    builder_.add(row_);
  }

 private:
  void lacks(const Record& record, const TraceColumn& column, Skip reason) {
    if (column.is_cut_off(record)) {
      throw std::invalid_argument(
          fmt::format("this row ends before its {}; the file may be truncated", text::quote(column.name())));
    }
    if (!column.is_foreign()) throw std::invalid_argument(why_required(column.name()));
    builder_.skip(reason, record.where);
  }

  core::Duration arrival(std::string_view value) {
    const bool is_date = text::looks_like_date(value);
    if (!is_date && starts_with_day_or_month(value)) {
      throw std::invalid_argument("could have its day or its month first; write dates like 2027-01-31 09:30");
    }
    if (!dates_) dates_ = is_date;
    if (is_date != *dates_) {
      throw std::invalid_argument(is_date
                                      ? "is a date, but those above are durations; use one form throughout"
                                      : "is not a date, as those above are; write one like 2027-01-31 09:30");
    }
    if (is_date) builder_.use_dates();
    return checked_arrival(is_date ? text::parse_date(value) : text::parse_duration(value, mark_));
  }

  TraceBuilder& builder_;
  text::DecimalMark mark_;
  TraceColumn user_;
  TraceColumn id_;
  TraceColumn arrival_;
  TraceColumn runtime_;
  TraceColumn estimate_;
  TraceColumn timeout_;
  TraceColumn priority_;
  std::vector<TraceColumn> labels_;
  std::optional<bool> dates_;
  TraceRow row_;
};

}  // namespace

void read_table_trace(Lines& lines, const TraceFile& file, TraceBuilder& builder, Problems& problems) {
  const std::vector<std::string> first = lines.peek(1);
  if (!first.empty() && lacks_sacct_header(first[0]))
    problems.stop({file.name, 1}, "this table has no header; if sacct made it, run that again without -n");
  Wanted wanted{
      .advice = "Name each column in the first row, or say which is which, as in --column runtime=NAME",
      .example = R"({"user": "ann", "runtime": "5s"})"};
  for (const char* ours : {"user", "runtime"}) {
    if (!file.columns.contains(ours)) wanted.required.emplace_back(ours);
  }
  for (const auto& [ours, column] : file.columns) {
    if (!column.theirs.empty() && std::ranges::count(wanted.required, column.theirs) == 0)
      wanted.required.push_back(column.theirs);
  }

  const std::unique_ptr<Records> records = open_records(lines, wanted, problems);
  builder.trace().mark = records->decimal_mark();
  TableTraceReader reader{file, builder, records->decimal_mark()};
  for (Record record; records->next(record);) {
    try {
      reader.read(record);
      if (record.missing > 0 && lines.stops_short())
        throw std::invalid_argument("the file ends in the middle of this row; it may be truncated");
    } catch (const std::invalid_argument& error) {
      problems.add(record.where, error.what());
    }
  }
}

}  // namespace fairfeed::workload

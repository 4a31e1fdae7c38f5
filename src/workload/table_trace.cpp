// Reads a job file as a trace, or any other table whose columns have usual names or are mapped by --column.
#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>

#include "core/limits.h"
#include "text/display.h"
#include "text/utf8.h"
#include "workload/column_names.h"
#include "workload/dates_in_file.h"
#include "workload/job_file.h"
#include "workload/records.h"
#include "workload/trace_builder.h"

namespace fairfeed::workload {
namespace {

// Returns whether a first line looks like a data row of sacct, such as 123|ann|2027-01-31T09:30:00|...
bool lacks_sacct_header(std::string_view line) {
  const std::size_t time = line.find('T');
  return line.find('|') != std::string_view::npos && line[0] >= '0' && line[0] <= '9' &&
         time != std::string_view::npos && line.find(':', time) != std::string_view::npos;
}

constexpr std::string_view only_user = "everyone";

// Reads one of fairfeed's columns, under whatever name this file gives it.
class TraceColumn {
 public:
  TraceColumn(const Columns& columns, const std::string& ours)
      : column_{ours, ""}, may_be_negative_(ours == "priority" || ours == "user") {
    const auto found = columns.find(ours);
    is_foreign_ = found != columns.end();
    if (is_foreign_) column_ = found->second;
  }

  [[nodiscard]] const std::string& name() const { return column_.theirs; }

  [[nodiscard]] bool has_unit() const { return !column_.unit.empty(); }

  /// Returns whether it was mapped to ours. Such a column may have missing values, which a job file's may
  /// not.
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
  TableTraceReader(const ChosenColumns& chosen, Lines& lines, TraceBuilder& builder, text::DecimalMark mark)
      : builder_(builder),
        mark_(mark),
        has_users_(chosen.has_users),
        has_ends_(chosen.has_ends),
        dates_in_file_(lines),
        user_(chosen.columns, "user"),
        id_(chosen.columns, "id"),
        arrival_(chosen.columns, "arrival"),
        runtime_(chosen.columns, has_ends_ ? "end" : "runtime"),
        start_(chosen.columns, "start"),
        estimate_(chosen.columns, "estimate"),
        timeout_(chosen.columns, "timeout"),
        priority_(chosen.columns, "priority") {
    for (const std::string& name : builder.labels()) labels_.emplace_back(chosen.columns, name);
    row_.labels.resize(labels_.size());
  }

  // Adds the record to the trace, or counts it as skipped. Throws std::invalid_argument if it is invalid.
  void read(const Record& record) {
    const auto duration = [&](std::string_view value) {
      return checked_runtime(text::parse_duration(value, mark_));
    };
    row_.where = record.where;
    row_.user = user_.in(record);
    if (!has_users_ && row_.user.empty()) row_.user = only_user;
    if (is_a_total(record)) return builder_.skip(Skip::total, record.where);
    row_.arrival = arrival_.read(record, [&](std::string_view value) { return arrival(value); });
    const std::optional<core::Duration> runtime =
        has_ends_ ? time_run(record) : runtime_.read(record, duration);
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
    total_runtime_ += row_.runtime;
  }

  /// Warns if the arrivals, which were read as seconds, all look like dates in some other form.
  void check_for_dates_as_numbers() {
    const std::vector<Trace::Job>& jobs = builder_.trace().jobs;
    if (jobs.empty() || dates_ != false || arrival_.has_unit()) return;
    const auto all_are = [&](auto is_such) {
      return std::ranges::all_of(jobs, [&](const Trace::Job& job) {
        return is_such(std::chrono::duration<double>{job.arrival}.count());
      });
    };
    std::vector<std::string>& notices = builder_.trace().notices;
    if (all_are(DatesInFile::may_count_days)) {
      notices.push_back(
          fmt::format("warning: the arrivals were read as seconds, but look like a spreadsheet's dates, "
                      "which count days; "
                      "if they are, give --column arrival={}:d",
                      text::quote(arrival_.name())));
    } else if (all_are([](double number) { return number > 1970'00'00 && number < 2100'00'00; })) {
      notices.emplace_back(
          "warning: the arrivals were read as seconds, but look like dates; if they are, write them like "
          "2027-01-31");
    }
  }

 private:
  // A spreadsheet's row of totals has no arrival though the rows above do, or has the sum of their run times.
  bool is_a_total(const Record& record) try {
    if (builder_.trace().jobs.empty() || row_.user.size() > 12 || row_.user.size() < 3) return false;
    const std::string name = text::folded(row_.user);
    if (name != "total" && name != "totals" && name != "total:" && name != "sum" && name != "grand total")
      return false;
    if (dates_.has_value()) return arrival_.in(record).empty();
    const auto sum = text::parse_duration(runtime_.with_unit(runtime_.in(record)), mark_);
    return builder_.trace().jobs.size() > 1 &&
           std::chrono::abs(sum - total_runtime_) <= total_runtime_ / 1'000;
  } catch (const std::invalid_argument&) {
    return false;
  }

  std::optional<core::Duration> time_run(const Record& record) {
    const auto time = [&](std::string_view value) { return time_in(value, DatesInFile::is_date(value)); };
    const std::optional<core::Duration> start = start_.read(record, time);
    const std::optional<core::Duration> end = runtime_.read(record, time);
    if (!start || !end) return std::nullopt;
    if (*end < *start) throw std::invalid_argument("this job ends before it starts");
    if (*end - *start > limits::max_estimate)
      throw std::invalid_argument("this job runs for over a hundred years");
    return *end - *start;
  }

  core::Duration time_in(std::string_view value, bool is_date) {
    return checked_arrival(is_date ? dates_in_file_.parse(value) : text::parse_duration(value, mark_));
  }

  void lacks(const Record& record, const TraceColumn& column, Skip reason) {
    if (column.is_cut_off(record)) {
      throw std::invalid_argument(
          fmt::format("this row ends before its {}; the file may be truncated", text::quote(column.name())));
    }
    if (!column.is_foreign()) throw std::invalid_argument(why_required(column.name()));
    builder_.skip(reason, record.where);
  }

  core::Duration arrival(std::string_view value) {
    const bool is_date = DatesInFile::is_date(value);
    if (!dates_) dates_ = is_date;
    if (is_date != *dates_) {
      throw std::invalid_argument(is_date
                                      ? "is a date, but those above are durations; use one form throughout"
                                      : "is not a date, as those above are; write one like 2027-01-31 09:30");
    }
    if (is_date) builder_.use_dates();
    return time_in(value, is_date);
  }

  TraceBuilder& builder_;
  text::DecimalMark mark_;
  bool has_users_;
  bool has_ends_;  // then `runtime_` is the column of ends
  DatesInFile dates_in_file_;
  TraceColumn user_;
  TraceColumn id_;
  TraceColumn arrival_;
  TraceColumn runtime_;
  TraceColumn start_;
  TraceColumn estimate_;
  TraceColumn timeout_;
  TraceColumn priority_;
  std::vector<TraceColumn> labels_;
  std::optional<bool> dates_;
  std::chrono::duration<double> total_runtime_{};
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
  wanted.accepts = [&](const std::vector<std::string>& names) {
    const auto has = [&](const char* ours) {
      return file.columns.contains(ours) || !usual_columns(ours, names).empty();
    };
    return (has("runtime") || (has("start") && has("end"))) &&
           std::ranges::all_of(file.columns, [&](const auto& column) {
             return column.second.theirs.empty() || std::ranges::count(names, column.second.theirs) > 0;
           });
  };

  const std::unique_ptr<Records> records = open_records(lines, wanted, problems);
  builder.trace().mark = records->decimal_mark();
  Record record;
  if (!records->next(record)) return;
  TableTraceReader reader{
      choose_columns(file.columns, records->with_all_columns(record), builder.trace().notices), lines,
      builder, records->decimal_mark()};
  for (bool has_more = true; has_more; has_more = records->next(record)) {
    try {
      reader.read(record);
      if (record.missing > 0 && lines.stops_short())
        throw std::invalid_argument("the file ends in the middle of this row; it may be truncated");
    } catch (const std::invalid_argument& error) {
      problems.add(record.where, error.what());
    }
  }
  reader.check_for_dates_as_numbers();
}

}  // namespace fairfeed::workload

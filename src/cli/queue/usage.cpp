// `fairfeed usage`
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/flag.h"
#include "cli/queue/session.h"
#include "job/job.h"
#include "report/csv.h"
#include "text/dates.h"
#include "text/numbers.h"

namespace fairfeed::cli {
namespace {

constexpr std::array<const char*, 4> hours_columns{"gpu_hours", "cpu_hours", "cpu_hours_used", "run_hours"};

// A whole day or month is part of the report, so --until means its end.
std::string moment(std::string_view flag, const std::string& value) try {
  using namespace std::chrono;
  const double now = job::seconds(job::wall_now());
  const bool is_a_month = value.size() == std::size("2027-01") - 1 && value[4] == '-';
  if (is_a_month || (value.size() <= std::size("2027-01-31") - 1 && text::looks_like_date(value))) {
    sys_days day{floor<days>(text::parse_date(is_a_month ? value + "-01" : value))};
    if (flag == "--until") day = is_a_month ? sys_days{year_month_day{day} + months{1}} : day + days{1};
    return std::to_string(std::max<std::int64_t>(std::chrono::seconds{day.time_since_epoch()}.count(), 0));
  }
  if (text::looks_like_date(value))
    return fmt::format("{:.6f}", std::max(text::parse_date(value).count(), 0.0));
  if (std::isdigit(static_cast<unsigned char>(value.empty() ? '0' : value.back())) != 0)
    throw std::invalid_argument("");
  return fmt::format("{:.6f}", std::max(now - text::parse_duration(value).count(), 0.0));
} catch (const std::invalid_argument&) {
  refuse_flag(flag, value, "write a date like 2027-01-31, a month like 2027-01, or a time ago like 30d");
}

std::string usage_csv(const Json& report) {
  std::string csv = fmt::format("{},{},jobs,mean_wait_s,max_wait_s\n",
                                fmt::join(report.at("by").get<Words>(), ","), fmt::join(hours_columns, ","));
  for (const Json& row : report.at("rows")) {
    for (const std::string& name : report.at("by").get<Words>())
      report::append_text(csv, row.at(name).get<std::string>());
    for (const char* name : hours_columns) csv += fmt::format("{:.6f},", row.at(name).get<double>());
    csv += row.at("jobs").dump();
    for (const char* name : {"mean_wait", "max_wait"})
      csv += row.at(name).is_null() ? "," : fmt::format(",{:.3f}", row.at(name).get<double>());
    csv += '\n';
  }
  return csv;
}

Words usage_cells(Words names, const Json& row) {
  for (const char* name : {"gpu_hours", "cpu_hours", "cpu_hours_used"})
    names.push_back(fmt::format("{:.2f}", row.at(name).get<double>()));
  names.insert(names.end(), {text::format_count(row.at("jobs").get<std::int64_t>()),
                             time_cell(row.at("mean_wait")), time_cell(row.at("max_wait"))});
  return names;
}

std::string usage_text(const Json& report) {
  const Words by = report.at("by");
  Cells cells{by};
  cells[0].insert(cells[0].end(),
                  {"GPU-hours", "CPU-hours", "of them used", "jobs", "mean wait", "longest wait"});
  for (const Json& row : report.at("rows")) {
    Words names;
    for (const std::string& name : by)
      names.push_back(shown(row.at(name)).empty() ? "-" : text::clipped(row.at(name).get<std::string>(), 40));
    cells.push_back(usage_cells(names, row));
  }
  Words total(by.size());
  total[0] = "total";
  cells.push_back(usage_cells(total, report.at("total")));
  return table_of(cells, by.size());
}

}  // namespace

int show_usage(const QueueFlags& flags) {
  client::Query query;
  if (flags.since) query["since"] = moment("--since", *flags.since);
  if (flags.until) query["until"] = moment("--until", *flags.until);
  if (!flags.by.empty()) query["by"] = fmt::to_string(fmt::join(flags.by, ","));
  if (flags.user) query["user"] = *flags.user;
  const Json report = Session{flags}.get("/v1/usage", query);
  if (!flags.csv) return print_either(flags, report, usage_text(report));
  print(usage_csv(report));
  return 0;
}

}  // namespace fairfeed::cli

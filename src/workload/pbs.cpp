// Reads the accounting log of PBS Professional, OpenPBS or Torque. A line is DATE TIME;TYPE;ID;NAME=VALUE ...
#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>

#include "text/display.h"
#include "workload/accounting.h"

namespace fairfeed::workload {
namespace {

constexpr std::size_t pbs_type_at = std::string_view{"01/31/2027 09:30:00;"}.size();

bool is_pbs_record(std::string_view line) {
  return line.size() > pbs_type_at + 1 && line[2] == '/' && line[5] == '/' && line[13] == ':' &&
         line[pbs_type_at - 1] == ';' && line[pbs_type_at + 1] == ';' && line[pbs_type_at] >= 'A';
}

class PbsValues {
 public:
  // A value that has spaces is in quotes.
  explicit PbsValues(std::string_view message) {
    while (!message.empty()) {
      const std::size_t equals = message.find_first_of("= ");
      if (equals == std::string_view::npos) break;
      const std::string_view name = message.substr(0, equals);
      const bool has_value = message[equals] == '=';
      message.remove_prefix(equals + 1);
      if (!has_value) continue;
      const std::size_t closed = message.starts_with('"') ? message.find('"', 1) : 0;
      const std::size_t end = std::min(message.find(' ', closed), message.size());
      values_.emplace(name, accounting_value(message.substr(0, end)));
      message.remove_prefix(end);
    }
  }

  [[nodiscard]] std::string_view text(std::string_view name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? "" : found->second;
  }

  /// Returns zero if the value is absent.
  template <class Parse>
  [[nodiscard]] double parsed(std::string_view name, Parse parse) const try {
    return text(name).empty() ? 0 : parse(text(name));
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("{} {} {}", name, text::quote(text(name)), error.what()));
  }

  [[nodiscard]] double amount(std::string_view name) const {
    return parsed(name, [](std::string_view value) {
      const bool is_in_bytes = value.size() > 1 && value.back() == 'b' && value[value.size() - 2] <= '9';
      return text::parse_size(is_in_bytes ? value.substr(0, value.size() - 1) : value);
    });
  }

  [[nodiscard]] double seconds(std::string_view name) const {
    return parsed(name, [](std::string_view value) { return text::parse_duration(value).count(); });
  }

 private:
  std::map<std::string_view, std::string_view> values_;
};

// Counts the places in a list like "a/0+a/1", "a/0-3,6" or "a/0*4".
double places_in(std::string_view hosts) {
  double count = 0;
  for (std::size_t at = 0; at < hosts.size();) {
    const std::size_t end = std::min(hosts.find_first_of("+,", at), hosts.size());
    std::string_view item = hosts.substr(at, end - at);
    const bool is_only_a_name = item.find('/') == std::string_view::npos && (at == 0 || hosts[at - 1] == '+');
    item = is_only_a_name ? "" : item.substr(item.rfind('/') + 1);
    const std::size_t mark = item.find_first_of("-*");
    const double last = mark == std::string_view::npos ? 1 : text::parse_number(item.substr(mark + 1));
    const bool is_range = mark != std::string_view::npos && item[mark] == '-';
    count += is_range ? last - text::parse_number(item.substr(0, mark)) + 1 : last;
    at = end + 1;
  }
  return count;
}

// Torque may give ncpus=1 for a job that has many, so the largest count wins.
std::string pbs_resources(const PbsValues& values) {
  const double cpus =
      std::max({1.0, values.amount("Resource_List.ncpus"), values.amount("total_execution_slots"),
                values.parsed("exec_host", places_in)});
  const double asked = values.amount("Resource_List.mem");
  const double memory = asked > 0 ? asked : cpus * values.amount("Resource_List.pmem");
  const double gpus = std::max(values.amount("Resource_List.ngpus"), values.parsed("exec_gpus", places_in));
  return fmt::format("cpu={},node={},mem={:.10f}K,gres/gpu={}", cpus,
                     std::max(values.amount("Resource_List.nodect"), 1.0), memory / 1'024, gpus);
}

class PbsRows final : public ConvertedLines {
 public:
  using ConvertedLines::ConvertedLines;

 private:
  // A record of the type E ends a job, and one of the type R a run after which the job was requeued. Torque
  // gives no values in the latter.
  bool convert(std::string_view line, Run& run) override {
    const std::size_t id_at = pbs_type_at + 2;
    const std::size_t id_end = line.find(';', id_at);
    if (!is_pbs_record(line) || id_end == std::string_view::npos)
      throw std::invalid_argument("this line is not a record of PBS; the file may be truncated");
    const char type = line[pbs_type_at];
    if (type != 'E' && type != 'R') return false;
    const PbsValues values{line.substr(id_end + 1)};
    if (type == 'R' && values.text("end").empty()) return false;
    if (values.text("end").empty())
      throw std::invalid_argument("this record of a job's end has no end=; the file may be truncated");
    const std::string_view id = line.substr(id_at, id_end - id_at);
    run.id = id.substr(0, id.find('.'));
    if (run.id.ends_with("[]")) {  // an array as a whole, whose jobs have records of their own
      skip_as_a_step(run);
      return false;
    }
    run.cluster = id.substr(run.id.size());
    run.user = values.text("user");
    run.group = values.text("group");
    run.account = values.text(values.text("account").empty() ? "project" : "account");
    run.queue = values.text("queue");
    run.name = values.text("jobname");
    run.submit = values.text(values.text("qtime").empty() ? "ctime" : "qtime");
    run.end = values.text("end");
    run.resources = pbs_resources(values);
    if (const double limit = values.seconds("Resource_List.walltime"); limit > 0)
      run.limit = fmt::format("{:.0f}", limit);
    if (values.seconds("start") == 0) return true;
    run.start = values.text("start");
    // The walltime leaves out any time for which the job was suspended, but may include its earlier runs.
    const double span = values.seconds("end") - values.seconds("start");
    const bool is_measured = !values.text("resources_used.walltime").empty();
    run.elapsed =
        fmt::format("{:.0f}", is_measured ? std::min(span, values.seconds("resources_used.walltime")) : span);
    return true;
  }
};

}  // namespace

bool looks_like_pbs(const std::vector<std::string>& lines) {
  const auto first = std::ranges::find_if_not(lines, &std::string::empty);
  return first != lines.end() && is_pbs_record(*first);
}

void read_pbs(Lines& lines, const TraceFile& file, TraceBuilder& builder, Problems& problems) {
  PbsRows rows{lines, builder, problems};
  read_accounting(rows, lines, file, builder, problems);
}

}  // namespace fairfeed::workload

// The Standard Workload Format of the Parallel Workloads Archive: comments after ";", and then 18 numbers for
// each job, of which -1 is unknown.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <stdexcept>

#include <fmt/core.h>

#include "core/amount.h"
#include "text/display.h"
#include "text/utf8.h"
#include "workload/trace_builder.h"

namespace fairfeed::workload {
namespace {

// The fields that are read, with the numbers that the format gives them.
enum SwfField : std::uint8_t {
  job_number = 1,
  submit_time = 2,
  run_time = 4,
  used_processors = 5,
  requested_processors = 8,
  requested_time = 9,
  status = 11,
  user_id = 12,
  group_id = 13,
  executable_number = 14,
  queue_number = 15,
  partition_number = 16,
  last_field = 18,
};

using SwfFields = std::array<std::string_view, last_field + 1>;

// Splits a line and returns the number of fields, at most 18. Some logs add more, which are ignored.
std::size_t split_fields(std::string_view line, SwfFields& fields) {
  const char* at = line.data();
  const char* const end = at + line.size();
  const auto is_space = [](char c) { return static_cast<unsigned char>(c) <= ' '; };
  for (std::size_t count = 0; count < last_field; ++count) {
    while (at != end && is_space(*at)) ++at;
    if (at == end) return count;
    const char* const start = at;
    while (at != end && !is_space(*at)) ++at;
    fields[count + 1] = {start, at};
  }
  return last_field;
}

// Parses a number. Nearly all are short integers, which the loop reads several times as fast as from_chars.
std::optional<double> plain_number(std::string_view text) {
  if (text == "-1") return -1;
  std::uint64_t whole = 0;
  bool is_whole = text.size() < 16;
  for (const char c : text) {
    const auto digit = static_cast<unsigned char>(c - '0');
    is_whole = is_whole && digit < 10;
    whole = whole * 10 + digit;
  }
  if (is_whole) return static_cast<double>(static_cast<std::int64_t>(whole));
  double real = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), real);
  return error == std::errc{} && end == text.data() + text.size() && std::isfinite(real) ? std::optional{real}
                                                                                         : std::nullopt;
}

class SwfReader {
 public:
  SwfReader(TraceBuilder& builder, Problems& problems) : builder_(builder), problems_(problems) {
    constexpr std::array<std::pair<std::string_view, SwfField>, 5> known{{{"cpus", requested_processors},
                                                                          {"group", group_id},
                                                                          {"app", executable_number},
                                                                          {"queue", queue_number},
                                                                          {"partition", partition_number}}};
    row_.labels.resize(builder.labels().size());
    for (const auto& [name, field] : known) {
      const auto found = std::ranges::find(builder.labels(), name);
      if (found != builder.labels().end()) labels_.emplace_back(found - builder.labels().begin(), field);
    }
  }

  void read(std::string_view line, Location where) {
    row_.where = where;
    const std::size_t count = split_fields(line, fields_);
    try {
      if (count == 0) return;
      if (fields_[1].starts_with(';')) return read_comment(line.substr(line.find(';') + 1));
      if (count == last_field) return read_job();
      throw std::invalid_argument(
          fmt::format("this line has {}, and a job in SWF has 18; the file may be truncated",
                      text::format_count(static_cast<std::int64_t>(count), "field")));
    } catch (const std::invalid_argument& error) {
      problems_.add(where, error.what());
    }
  }

 private:
  // Reads the machine's size and the log's first date. The first of each wins, since joined logs repeat them.
  void read_comment(std::string_view comment) {
    const std::size_t colon = comment.find(':');
    if (colon > 20 || split_fields(comment.substr(colon + 1), fields_) == 0) return;
    const std::string name = text::folded(comment.substr(0, colon));
    const double value = plain_number(fields_[1]).value_or(0);
    Trace& trace = builder_.trace();
    if (name == "maxprocs" && value > 0 && core::is_amount(value) && !trace.machine_cpus)
      trace.machine_cpus = value;
    if (name == "unixstarttime" && value > 0 && value < 1e10 && !trace.origin)
      trace.origin = checked_arrival(std::chrono::duration<double>{value});
  }

  // A job that was stopped and went on has a line for the whole, and then one with the status 2, 3 or 4 for
  // each part.
  bool is_a_part() {
    const double job = plain_number(fields_[job_number]).value_or(0);
    const std::string_view code = fields_[status];
    if (code == "2" || code == "3" || code == "4") return job <= last_whole_job_;
    last_whole_job_ = job;
    return false;
  }

  void read_job() {
    // Catches a line cut inside its last "-1", which still has 18 fields.
    static_cast<void>(number(last_field));
    if (is_a_part()) return builder_.skip(Skip::job_step, row_.where);
    const double arrival = number(submit_time);
    const double runtime = number(run_time);
    const double estimate = number(requested_time);
    const SwfField cpus = number(requested_processors) > 0 ? requested_processors : used_processors;
    if (runtime <= 0) return builder_.skip(Skip::no_runtime, row_.where);
    if (number(cpus) <= 0) return builder_.skip(Skip::no_cpus, row_.where);
    if (arrival < 0) return builder_.skip(Skip::no_arrival, row_.where);

    row_.id = fields_[job_number];
    row_.user = fields_[user_id];
    row_.arrival = time(submit_time, arrival, checked_arrival);
    row_.runtime = time(run_time, runtime, checked_runtime);
    row_.estimate = estimate > 0 ? time(requested_time, estimate, checked_runtime) : row_.runtime;
    row_.timeout = row_.estimate;
    for (const auto& [label, field] : labels_)
      row_.labels[label] = fields_[field == requested_processors ? cpus : field];
    builder_.add(row_);
  }

  [[noreturn]] void refuse(SwfField field, std::string_view phrase) const {
    throw std::invalid_argument(
        fmt::format("field {}, {}, {}", static_cast<int>(field), text::quote(fields_[field]), phrase));
  }

  [[nodiscard]] double number(SwfField field) const {
    const std::optional<double> value = plain_number(fields_[field]);
    if (!value) refuse(field, "is not a number; SWF has -1 for what is unknown");
    return *value;
  }

  template <class Check>
  [[nodiscard]] core::Duration time(SwfField field, double seconds, Check check) const {
    try {
      return check(std::chrono::duration<double>{seconds});
    } catch (const std::invalid_argument&) {
      refuse(field, "is too many seconds");
    }
  }

  TraceBuilder& builder_;
  Problems& problems_;
  std::vector<std::pair<std::size_t, SwfField>> labels_;
  SwfFields fields_;
  double last_whole_job_ = -1;
  TraceRow row_;
};

}  // namespace

// A table may start with ";" too, if that is its separator and its first column has no name.
bool looks_like_swf(const std::vector<std::string>& lines) {
  bool has_comments = false;
  for (const std::string& whole : lines) {
    const std::string_view line = text::trimmed(whole);
    if (line.starts_with(';')) {
      has_comments = has_comments || line.starts_with("; ") || line.find(':') != std::string_view::npos;
    } else if (!line.empty()) {
      SwfFields fields;
      const auto count = static_cast<std::ptrdiff_t>(std::min<std::size_t>(split_fields(line, fields), 5));
      const bool numbers =
          std::all_of(fields.begin() + 1, fields.begin() + 1 + count,
                      [](std::string_view field) { return plain_number(field).has_value(); });
      return (numbers && count == 5) || (has_comments && line.find(';') == std::string_view::npos);
    }
  }
  return has_comments;
}

void read_swf(Lines& lines, TraceBuilder& builder, Problems& problems) {
  builder.trace().needs_machine = true;
  SwfReader reader{builder, problems};
  for (std::string line; lines.next(line);) reader.read(line, lines.where());
}

}  // namespace fairfeed::workload

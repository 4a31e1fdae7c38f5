// Reads the accounting file of Grid Engine, which has a line of fields between colons for each run of a job.
#include <algorithm>
#include <array>
#include <stdexcept>

#include <fmt/core.h>

#include "text/display.h"
#include "text/utf8.h"
#include "workload/accounting.h"

namespace fairfeed::workload {
namespace {

class GridRecord {
 public:
  /// The fields that are read, numbered from 1 in the order of accounting(5).
  enum Number : std::uint8_t {
    queue = 1,
    group = 3,
    owner = 4,
    name = 5,
    job = 6,
    account = 7,
    submitted = 9,
    started = 10,
    ended = 11,
    project = 32,
    slots = 35,
    task = 36,
    category = 40,
  };

  explicit GridRecord(std::string_view line) {
    for (std::size_t at = 0; at <= line.size();) {
      const std::size_t end = std::min(line.find(':', at), line.size());
      fields_.push_back(line.substr(at, end - at));
      at = end + 1;
    }
    // The category is the job's flags, which may have colons. The next field, iow, is a decimal fraction.
    const auto is_fraction = [](std::string_view field) {
      return field.find('.') != std::string_view::npos && is_made_of(field, "0123456789.");
    };
    while (fields_.size() > category && !is_fraction(fields_[category])) {
      std::string_view& flags = fields_[category - 1];
      flags = {flags.data(), fields_[category].data() + fields_[category].size()};
      fields_.erase(fields_.begin() + category);
      if (flags.size() > longest_category) fields_.resize(category);
    }
  }

  [[nodiscard]] bool is_whole() const {
    const auto is_whole_number = [&](Number field) { return is_made_of((*this)[field], "0123456789"); };
    return fields_.size() >= category + 3 &&
           std::ranges::all_of(std::array{job, submitted, started, ended, slots}, is_whole_number);
  }

  std::string_view operator[](Number field) const { return fields_.at(field - 1); }

  /// Returns whether it is of one process of a parallel job, which has a record of its own.
  [[nodiscard]] bool is_of_a_process() const { return fields_.at(category + 1) != "NONE"; }

  /// Univa's and Altair's versions write milliseconds.
  [[nodiscard]] double time(Number field) const {
    const double value = text::parse_number((*this)[field]);
    return value > 1e11 ? value / 1'000 : value;
  }

  /// Returns the value of a resource that the job asked for, as in "-l h_rt=60,h_vmem=1G", or "".
  [[nodiscard]] std::string_view request(std::string_view resource) const {
    const std::string_view flags = (*this)[category];
    for (const char before : {' ', ','}) {
      const std::size_t at = flags.find(fmt::format("{}{}=", before, resource));
      if (at == std::string_view::npos) continue;
      const std::string_view rest = flags.substr(at + resource.size() + 2);
      const std::string_view value = rest.substr(0, rest.find_first_of(", "));
      return value == "INFINITY" ? "" : value;
    }
    return "";
  }

 private:
  static constexpr std::size_t longest_category = 10'000;

  static bool is_made_of(std::string_view field, std::string_view letters) {
    return !field.empty() && field.find_first_not_of(letters) == std::string_view::npos;
  }

  std::vector<std::string_view> fields_;
};

bool is_grid_comment(std::string_view line) {
  return text::trimmed(line).size() <= 1 || line.starts_with('#');
}

// Memory is asked for each slot.
std::string grid_resources(const GridRecord& record) {
  const double slots = std::max(text::parse_number(record[GridRecord::slots]), 1.0);
  const std::string_view each = record.request(record.request("h_vmem").empty() ? "mem_free" : "h_vmem");
  try {
    return fmt::format("cpu={},mem={:.10f}K", slots,
                       each.empty() ? 0 : slots * text::parse_size(each) / 1'024);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("the memory {} {}", text::quote(each), error.what()));
  }
}

class GridRows final : public ConvertedLines {
 public:
  using ConvertedLines::ConvertedLines;

 private:
  bool convert(std::string_view line, Run& run) override {
    if (is_grid_comment(line)) return false;
    const GridRecord record{line};
    using enum GridRecord::Number;
    if (!record.is_whole())
      throw std::invalid_argument(
          "this line is not a whole record of Grid Engine; the file may be truncated");
    if (record.is_of_a_process()) {
      skip_as_a_step(run);
      return false;
    }
    const bool is_in_an_array = record[task] != "0" && record[task] != "undefined";
    run.id = is_in_an_array ? fmt::format("{}_{}", record[job], record[task]) : std::string{record[job]};
    run.user = record[owner];
    run.group = record[group];
    run.account = record[record[project] == "NONE" ? account : project];
    run.queue = record[queue];
    run.name = record[name];
    run.limit = record.request("h_rt");
    run.resources = grid_resources(record);
    const auto shown = [&](GridRecord::Number field) {
      return record.time(field) > 0 ? fmt::format("{:.3f}", record.time(field)) : "";
    };
    run.submit = shown(submitted);
    run.start = shown(started);
    run.end = shown(ended);
    run.elapsed = fmt::format("{:.3f}", record.time(ended) - record.time(started));
    return true;
  }
};

}  // namespace

bool looks_like_grid_engine(const std::vector<std::string>& lines) {
  const auto first = std::ranges::find_if_not(lines, is_grid_comment);
  return first != lines.end() && GridRecord{*first}.is_whole();
}

void read_grid_engine(Lines& lines, const TraceFile& file, TraceBuilder& builder, Problems& problems) {
  GridRows rows{lines, builder, problems};
  read_accounting(rows, lines, file, builder, problems);
}

}  // namespace fairfeed::workload

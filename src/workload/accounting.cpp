#include "workload/accounting.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <stdexcept>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/amount.h"
#include "text/display.h"
#include "text/utf8.h"
#include "workload/dates_in_file.h"
#include "workload/job_file.h"

namespace fairfeed::workload {
namespace {

bool is_unknown(std::string_view value) { return value.empty() || value[0] < '0' || value[0] > '9'; }

// Parses a duration of the form [DD-][HH:]MM:SS.
core::Duration slurm_duration(std::string_view value) {
  std::string whole{value};
  if (std::ranges::count(value, ':') == 1) whole.insert(value.find('-') + 1, "0:");
  return checked_runtime(text::parse_duration(whole));
}

// No job ran on the first day of 1970, so a number that small is a spreadsheet's count of days.
std::chrono::duration<double> seconds_since_1970(std::string_view value) {
  if (value.find_first_not_of("0123456789.") != std::string_view::npos)
    throw std::invalid_argument("is not a date; write one like 2027-01-31 or 2027-01-31 09:30:00");
  const double number = text::parse_number(value);
  return std::chrono::duration<double>{DatesInFile::may_count_days(number)
                                           ? std::round((number - DatesInFile::day_of_1970) * 86'400)
                                           : number};
}

std::string_view without_point(std::string_view id) {
  return id.ends_with(".0") ? id.substr(0, id.size() - 2) : id;
}

// Parses a memory size into bytes. A number with no unit is megabytes.
double slurm_memory(std::string_view value) {
  return text::parse_size(value) * (is_unknown(value.substr(value.size() - 1)) ? 1 : 1024 * 1024);
}

// Finds the amount of `name` in a list like "cpu=4,mem=8G,gres/gpu:a100=2" or "gpu:a100:2". The amounts for
// single types, such as a100, are summed only if the list has no total.
std::optional<double> amount_in(std::string_view list, std::string_view name, char equals) {
  std::optional<double> by_type;
  for (std::size_t at = 0; at < list.size();) {
    const std::size_t end = std::min(list.find(',', at), list.size());
    const std::string_view item = list.substr(at, end - at);
    at = end + 1;
    if (!item.starts_with(name)) continue;
    const std::size_t mark = item.rfind(equals);
    const bool has_count = mark != std::string_view::npos && !is_unknown(item.substr(mark + 1));
    const std::string_view key = has_count ? item.substr(0, mark) : item;
    if (key != name && key[name.size()] != ':') continue;
    const std::string_view count = has_count ? item.substr(mark + 1) : "1";
    const double amount = name == "mem" ? slurm_memory(count) : text::parse_size(count);
    if (key == name) return amount;
    by_type = by_type.value_or(0) + amount;
  }
  return by_type;
}

class AccountingReader {
 public:
  AccountingReader(AccountingRows& rows, Lines& lines, const TraceFile& file, TraceBuilder& builder,
                   Problems& problems)
      : file_(file), names_(rows.names()), builder_(builder), rows_(rows), dates_(lines) {
    for (const std::string& name : builder.labels()) labels_.push_back(chosen(name, {name}));
    row_.labels.resize(labels_.size());
    builder.use_dates();

    const auto require = [&](bool has, std::string_view what) {
      if (has) return;
      problems.stop(lines.where(), fmt::format("this output of sacct has no column {}; make it with: {}",
                                               what, sacct_command));
    };
    for (const auto& [ours, column] : file.columns) {
      if (column.theirs.empty() || find({column.theirs})) continue;
      problems.stop({file.name, std::max<std::int64_t>(lines.where().line, 1)},
                    fmt::format("this log has no column {}; it has {}", text::quote(column.theirs),
                                text::quote(fmt::to_string(fmt::join(names_, ", ")))));
    }
    require(user_.has_value(), "User");
    require(submit_.has_value(), "Submit");
    require(elapsed_ || (start_ && end_), "Elapsed");
  }

  void read_all(Problems& problems) {
    while (rows_.next()) {
      try {
        read_row();
      } catch (const std::invalid_argument& error) {
        problems.add(rows_.where(), error.what());
      }
    }
    for (const auto& [job, line] : unfinished_) builder_.trace().unfinished.add(line);
  }

 private:
  using Place = std::optional<std::size_t>;

  [[nodiscard]] Place find(std::initializer_list<std::string_view> names) const {
    for (const std::string_view name : names) {
      const auto found = std::ranges::find(names_, name);
      if (!name.empty() && found != names_.end()) return static_cast<std::size_t>(found - names_.begin());
    }
    return std::nullopt;
  }

  [[nodiscard]] Place chosen(const std::string& ours, std::initializer_list<std::string_view> usual) const {
    const auto found = file_.columns.find(ours);
    return found == file_.columns.end() ? find(usual) : find({found->second.theirs});
  }

  [[nodiscard]] std::string_view cell(Place place) const {
    return place ? accounting_value(rows_.cells()[*place]) : std::string_view{};
  }

  // Parses a cell, and puts the column's name and value before the message of any std::invalid_argument.
  template <class Parse>
  auto parsed(Place place, Parse parse) const -> decltype(parse("")) {
    try {
      return parse(cell(place));
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(
          fmt::format("{} {} {}", names_[place.value_or(0)], text::quote(cell(place)), error.what()));
    }
  }

  template <class Parse>
  auto known(Place place, Parse parse) const -> std::optional<decltype(parse(""))> {
    return is_unknown(cell(place)) ? std::nullopt : std::optional{parsed(place, parse)};
  }

  // Parses a date, or the seconds since 1970 that SLURM_TIME_FORMAT=%s gives.
  std::optional<core::Duration> time_in(Place place) {
    return known(place, [&](std::string_view value) {
      return checked_arrival(DatesInFile::is_date(value) ? dates_.parse(value) : seconds_since_1970(value));
    });
  }

  // Step 0 of job 7 is "7.0", and so is the job itself once a data frame has read the ids as numbers. A step
  // follows its job, and does not name its user.
  bool is_a_step() {
    if (!id_) return row_.user.empty();
    const std::string_view id = cell(id_);
    if (!is_unknown(id) && without_point(id).find('.') != std::string_view::npos) return true;
    if (id.ends_with(".0")) {
      const bool is_another_run = owner_ && id == last_id_ && cell(owner_) == last_owner_;
      if (owner_ && cell(owner_).empty()) return true;
      if (without_point(id) == without_point(last_id_) && !is_another_run) return true;
    }
    last_id_ = id;
    last_owner_ = cell(owner_);
    return false;
  }

  // A run that spans two exports is in both, and in the first it may not have ended. Each run of a job that
  // was requeued has its own start.
  void add_once(std::optional<core::Duration> start) {
    std::size_t job = builder_.trace().jobs.size();
    bool is_new = true;
    if (id_) {
      const std::string id =
          cell(id_).empty() ? fmt::format("line {}", row_.where.line) : std::string{without_point(cell(id_))};
      std::tie(job, is_new) = runs_.insert(fmt::format("{} {} {} {} {}", id, cell(cluster_), row_.user,
                                                       row_.arrival.value_or(core::Duration{}).count(),
                                                       start.value_or(core::Duration{}).count()));
    }
    const bool is_running = cell(state_) == "RUNNING" || (end_ && is_unknown(cell(end_)));
    if (is_new && is_running) unfinished_.emplace(job, row_.where.line);
    if (is_new) return builder_.add(row_);
    if (!is_running) unfinished_.erase(job);
    builder_.lengthen(job, row_);
    builder_.skip(Skip::repeated, row_.where);
  }

  void read_row() {
    row_.where = rows_.where();
    row_.id = shown_id_ == id_ ? without_point(cell(id_)) : cell(shown_id_);
    row_.user = cell(user_);
    if (is_a_step()) return builder_.skip(Skip::job_step, row_.where);
    const std::optional<core::Duration> runtime = time_run();
    if (never_started(runtime)) return builder_.skip(Skip::never_started, row_.where);
    if (!runtime) return builder_.skip(Skip::no_runtime, row_.where);
    if (row_.user.empty()) return builder_.skip(Skip::no_user, row_.where);
    row_.arrival = time_in(submit_);
    if (!row_.arrival) return builder_.skip(Skip::no_arrival, row_.where);

    row_.runtime = *runtime;
    row_.estimate = time_limit(limit_);
    row_.timeout = time_limit(timeout_);
    row_.priority = known(priority_, [](auto value) {
                      return parse_priority(value, text::DecimalMark::point);
                    }).value_or(0);
    for (std::size_t i = 0; i < labels_.size(); ++i) row_.labels[i] = label(builder_.labels()[i], labels_[i]);
    add_once(time_in(start_));
  }

  [[nodiscard]] core::Duration time_limit(Place place) const {
    const core::Duration limit = known(place, slurm_duration).value_or(core::Duration{});
    return place && names_[*place] == "timelimitraw" ? checked_runtime(limit * 60.0) : limit;
  }

  std::optional<core::Duration> time_run() {
    if (elapsed_) return known(elapsed_, slurm_duration);
    const std::optional<core::Duration> start = time_in(start_);
    const std::optional<core::Duration> end = time_in(end_);
    return start && end && *end >= *start ? std::optional{*end - *start} : std::nullopt;
  }

  // Some versions of Slurm give a job that was cancelled while queued a start time, equal to its end.
  [[nodiscard]] bool never_started(std::optional<core::Duration> runtime) const {
    if ((start_ && is_unknown(cell(start_))) || cell(state_) == "PENDING") return true;
    return runtime == core::Duration::zero() &&
           (cell(state_).starts_with("CANCELLED") || cell(node_list_) == "None assigned" ||
            cell(cpus_) == "0" || (given_ && cell(given_).empty()));
  }

  // Returns a label's value. A resource that the job does not list is "0", since "" would mean the default.
  [[nodiscard]] std::string label(const std::string& name, Place place) const {
    if (place || file_.columns.contains(name)) return std::string{cell(place)};
    if (name == "cpus") return core::shown(cpus());
    if (name == "nodes") return core::shown(nodes());
    if (name == "gpus") return core::shown(gpus());
    if (name == "memory" || name == "mem") return core::shown(memory());
    const std::optional<double> amount = tres(name);
    if (amount) return core::shown(*amount);
    return name.find('/') != std::string::npos ? "0" : "";
  }

  [[nodiscard]] std::optional<double> tres(std::string_view name) const {
    return parsed(cell(given_).empty() ? asked_ : given_,
                  [&](std::string_view list) { return amount_in(list, name, '='); });
  }

  [[nodiscard]] double count(Place place, std::string_view tres_name, Place requested) const {
    const auto number = [](std::string_view value) { return text::parse_size(value); };
    if (const std::optional<double> exact = tres(tres_name); exact && !cell(given_).empty()) return *exact;
    if (const double allocated = known(place, number).value_or(0); allocated > 0) return allocated;
    return tres(tres_name).value_or(std::max(known(requested, number).value_or(1), 1.0));
  }

  [[nodiscard]] double cpus() const { return count(cpus_, "cpu", cpus_asked_); }
  [[nodiscard]] double nodes() const { return count(nodes_, "node", std::nullopt); }

  [[nodiscard]] double gpus() const {
    if (const std::optional<double> amount = tres("gres/gpu")) return *amount;
    return parsed(gres_, [](std::string_view list) { return amount_in(list, "gpu", ':'); }).value_or(0);
  }

  // Returns the job's total memory. ReqMem ends in "c" if it is per CPU, and in "n" if it is per node.
  [[nodiscard]] double memory() const {
    if (const std::optional<double> amount = tres("mem")) return *amount;
    const char each = cell(memory_).empty() ? ' ' : cell(memory_).back();
    const auto size = [&](std::string_view value) {
      return slurm_memory(each == 'c' || each == 'n' || each == '?' ? value.substr(0, value.size() - 1)
                                                                    : value);
    };
    const double amount = known(memory_, size).value_or(0);
    if (each == 'c') return amount * cpus();
    return each == 'n' ? amount * nodes() : amount;
  }

  const TraceFile& file_;
  std::vector<std::string> names_;
  TraceBuilder& builder_;
  AccountingRows& rows_;
  DatesInFile dates_;
  Place id_ = find({"jobid", "jobidraw"});
  Place shown_id_ = chosen("id", {"jobid", "jobidraw"});
  Place user_ = chosen("user", {"user", "uid", "account"});
  Place owner_ = find({"user"});
  Place cluster_ = find({"cluster"});
  Place submit_ = chosen("arrival", {"submit", "eligible"});
  Place limit_ = chosen("estimate", {"timelimit", "timelimitraw"});
  Place timeout_ = chosen("timeout", {});
  Place priority_ = chosen("priority", {});  // Slurm's Priority is ignored: it is the old policy's output
  Place start_ = find({"start"});
  Place end_ = find({"end"});
  Place elapsed_ = chosen("runtime", {"elapsedraw", "elapsed"});
  Place state_ = find({"state"});
  Place node_list_ = find({"nodelist"});
  Place cpus_ = find({"alloccpus", "ncpus"});
  Place cpus_asked_ = find({"reqcpus"});
  Place nodes_ = find({"allocnodes", "nnodes"});
  Place memory_ = find({"reqmem"});
  Place gres_ = find({"allocgres", "reqgres"});
  Place given_ = find({"alloctres"});
  Place asked_ = find({"reqtres"});
  std::vector<Place> labels_;
  TraceRow row_;
  TextIndex runs_;                                  // numbered as the trace's jobs are
  std::map<std::size_t, std::int64_t> unfinished_;  // each such job's line
  std::string last_id_;
  std::string last_owner_;
};

}  // namespace

const std::vector<std::string>& ConvertedRows::names() const {
  static const std::vector<std::string> all{"jobid",     "cluster", "user",    "group",     "account",
                                            "partition", "queue",   "qos",     "jobname",   "submit",
                                            "start",     "end",     "elapsed", "timelimit", "alloctres"};
  return all;
}

bool ConvertedRows::next() {
  if (!read(run_ = {})) return false;
  cells_ = {run_.id,    run_.cluster, run_.user,    run_.group, run_.account,
            run_.queue, run_.queue,   run_.qos,     run_.name,  run_.submit,
            run_.start, run_.end,     run_.elapsed, run_.limit, run_.resources};
  return true;
}

bool ConvertedLines::read(Run& run) {
  for (std::string line; lines_.next(line);) {
    run.where = lines_.where();
    try {
      if (!text::trimmed(line).empty() && convert(line, run)) return true;
    } catch (const std::invalid_argument& error) {
      problems_.add(run.where, error.what());
    }
  }
  return false;
}

// "nan" and "NA" are left alone, since they may be names. In a column of figures any word is unknown anyway.
std::string_view accounting_value(std::string_view cell) {
  cell = text::trimmed(cell);
  if (cell.size() >= 2 && cell.front() == '"' && cell.back() == '"') cell = cell.substr(1, cell.size() - 2);
  return cell == "NaN" || cell == "NaT" || cell == "<NA>" || cell == "NULL" ? "" : cell;
}

void read_accounting(AccountingRows& rows, Lines& lines, const TraceFile& file, TraceBuilder& builder,
                     Problems& problems) {
  AccountingReader{rows, lines, file, builder, problems}.read_all(problems);
}

}  // namespace fairfeed::workload

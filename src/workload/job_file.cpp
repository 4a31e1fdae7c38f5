#include "workload/job_file.h"

#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>

#include "core/limits.h"
#include "text/display.h"
#include "text/say.h"
#include "text/utf8.h"
#include "workload/records.h"

namespace fairfeed::workload {
namespace {

using text::DecimalMark;

// Throws std::invalid_argument with a phrase about the value.
void set_field(JobRow& job, const Field& field, DecimalMark mark) {
  const std::string_view name = field.name;
  const std::string_view value = text::trimmed(field.value);
  if (name == "user") {
    job.user = value;
  } else if (name == "command") {
    job.command = field.value.substr(field.value.find_first_not_of(' '));  // `echo a\ ` needs its last space
  } else if (name == "id") {
    job.name = value;
  } else if (name == "batch") {
    job.batch = value;
  } else if (name == "priority") {
    job.priority = parse_priority(value, mark);
    job.has_priority = true;
  } else if (name == "timeout") {
    job.timeout = parse_timeout(value, mark);
    job.has_timeout = true;
  } else if (name == "retries") {
    job.retries = static_cast<int>(text::parse_whole(value, 0, limits::max_retries, mark));
    job.has_retries = true;
  } else {
    job.labels.emplace_back(name, value);
  }
}

bool is_filled(const Field& field) { return !field.name.empty() && !text::trimmed(field.value).empty(); }

class JobMaker {
 public:
  JobMaker(const std::vector<std::string>& required, DecimalMark mark, Problems& problems)
      : required_(required), mark_(mark), problems_(problems) {}

  bool make(const Record& record, JobRow& job, const std::string& usual_user) {
    job = {};
    job.where = record.where;
    job.decimal_comma = mark_ == DecimalMark::comma;
    job.user = usual_user;
    const bool names_users = std::ranges::find(record.fields, "user", &Field::name) != record.fields.end();
    bool good = usual_user.empty() || !names_users || has(record, "user");
    for (const std::string& name : required_) good = has(record, name) && good;
    for (const Field& field : record.fields) {
      if (is_filled(field)) good = set(job, field) && good;
    }
    return good;
  }

 private:
  bool has(const Record& record, const std::string& name) {
    const auto found = std::ranges::find(record.fields, name, &Field::name);
    if (found != record.fields.end() && is_filled(*found)) return true;
    problems_.add(record.where, why_required(name));
    return false;
  }

  bool set(JobRow& job, const Field& field) {
    try {
      set_field(job, field, mark_);
      return true;
    } catch (const std::invalid_argument& error) {
      problems_.add(job.where, fmt::format("{} {} {}", text::printable(field.name), text::quote(field.value),
                                           error.what()));
      return false;
    }
  }

  const std::vector<std::string>& required_;
  DecimalMark mark_;
  Problems& problems_;
};

void read_commands(Lines& lines, const std::string& user, const std::function<void(const JobRow&)>& take) {
  JobRow job;
  job.user = user;
  for (std::string line; lines.next(line);) {
    const std::string_view start = text::trimmed(line);
    if (start.empty() || start.starts_with('#')) continue;
    job.where = lines.where();
    job.command = line.substr(line.find_first_not_of(' '));
    take(job);
  }
}

// A job gets each label as a variable, in lower case. It also gets one as its column is spelled, such as LR,
// unless that would replace a variable such as PATH.
std::vector<std::string> unset_variables(std::vector<std::string> names) {
  std::erase_if(names, [](const std::string& name) {
    const auto is_plain = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
    if (!std::ranges::all_of(name, is_plain)) return true;
    const bool is_set =
        std::getenv(name.c_str()) != nullptr;  // NOLINT(concurrency-mt-unsafe): nothing sets one
    if (is_set && name != "USER" && name != text::folded(name)) {
      text::say("fairfeed: you have a variable " + name + ", which jobs keep; the column of that name is $" +
                    text::folded(name),
                text::Severity::warning);
    }
    return is_set;
  });
  return names;
}

}  // namespace

std::int64_t parse_priority(std::string_view value, DecimalMark mark) {
  return text::parse_whole(value, -limits::max_priority, limits::max_priority, mark);
}

core::Duration parse_timeout(std::string_view value, DecimalMark mark) {
  const auto seconds = text::parse_duration(value, mark);
  if (seconds > limits::max_timeout)
    throw std::invalid_argument("is over ten years; leave it empty for none");
  const auto rounded = std::chrono::round<core::Duration>(seconds);
  return seconds.count() > 0 ? std::max(rounded, core::Duration{1}) : rounded;
}

void read_jobs(const JobFile& file, Problems& problems, const std::function<void(const JobRow&)>& take) {
  Lines lines{file.name, file.read, problems};
  if (file.is_a_list) return read_commands(lines, file.usual_user, take);

  std::vector<std::string> required{"command"};
  required.insert(required.end(), file.required.begin(), file.required.end());
  const std::unique_ptr<Records> records = open_records(
      lines,
      {required, "Name each column in the first row, or give a plain list of commands with --commands"},
      problems);
  JobMaker maker{required, records->decimal_mark(), problems};
  const std::vector<std::string> spellings = unset_variables(records->spellings());
  JobRow job;
  for (Record record; records->next(record);) {
    if (!maker.make(record, job, file.usual_user)) continue;
    for (const std::string& spelling : spellings) {
      const auto label =
          std::ranges::find(job.labels, text::folded(spelling), &job::Labels::value_type::first);
      if (label != job.labels.end()) job.variables.emplace_back(spelling, label->second);
    }
    take(job);
  }
}

}  // namespace fairfeed::workload

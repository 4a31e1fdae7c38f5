// Reads the output of `sacct --json`, one job at a time, since a month of it may be gigabytes on one line.
#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "text/utf8.h"
#include "workload/accounting.h"

namespace fairfeed::workload {
namespace {

using Json = nlohmann::json;

// Gives the text of each member of the list "jobs", with no steps. Several exports may follow one another.
class JobTexts {
 public:
  JobTexts(Lines& lines, Problems& problems)
      : lines_(lines), problems_(problems), at_{lines.where().file, 1} {}

  bool next(std::string& job, Location& where) {
    for (job.clear(); has_more();) {
      const char letter = piece_[read_++];
      const int before = depth_;
      follow(letter);
      if (std::max(before, depth_) < depth_of_a_job || outer_key_ != "jobs") continue;
      if (job.empty()) where = at_;
      if (job_key_ != "steps" || std::min(before, depth_) <= depth_of_a_job) job += letter;
      if (depth_ < depth_of_a_job) return true;
      if (job.size() > most_bytes)
        problems_.stop(where,
                       fmt::format("this job is over the limit of {} bytes", text::format_count(most_bytes)));
    }
    if (depth_ != 0) problems_.stop(at_, "the JSON ends too soon; the file may be truncated");
    return false;
  }

 private:
  static constexpr int depth_of_a_job = 3;
  static constexpr std::size_t most_bytes = 4'000'000;

  bool has_more() {
    if (read_ < piece_.size()) return true;
    read_ = 0;
    piece_.clear();
    return lines_.next_piece(piece_);
  }

  void follow(char letter) {
    if (letter == '\n') ++at_.line;
    if (is_in_a_string_) {
      is_in_a_string_ = is_escaped_ || letter != '"';
      is_escaped_ = !is_escaped_ && letter == '\\';
      if (is_in_a_string_ && string_.size() < 8) string_ += letter;
    } else if (letter == '"') {
      is_in_a_string_ = true;
      string_.clear();
    } else if (letter == '{' || letter == '[') {
      ++depth_;
    } else if (letter == '}' || letter == ']') {
      if (--depth_ < 0) problems_.stop(at_, "this is not valid JSON, as a bracket here closes nothing");
    } else if (letter == ':' && (depth_ == 1 || depth_ == depth_of_a_job)) {
      (depth_ == 1 ? outer_key_ : job_key_) = string_;
    }
  }

  Lines& lines_;
  Problems& problems_;
  Location at_;
  std::string piece_;
  std::size_t read_ = 0;
  int depth_ = 0;
  bool is_in_a_string_ = false;
  bool is_escaped_ = false;
  std::string string_;  // the start of the latest
  std::string outer_key_;
  std::string job_key_;
};

// Returns a member as text, or "" if it is absent. Since Slurm 23.02 a number may be an object like
// {"set": true, "infinite": false, "number": 60}.
std::string member_of(const Json& object, const char* name) {
  if (!object.is_object() || !object.contains(name)) return "";
  const Json& value = object.at(name);
  if (value.is_object())
    return value.value("set", true) && !value.value("infinite", false) ? value.value("number", Json(0)).dump()
                                                                       : "";
  if (value.is_string()) return value.get<std::string>();
  return value.is_number() ? value.dump() : "";
}

// Memory is in megabytes, as it is in sacct's text if it has no unit.
std::string tres_in(const Json& job) {
  std::string list;
  for (const Json& each : job.value(Json::json_pointer{"/tres/allocated"}, Json::array())) {
    const std::string name = member_of(each, "name");
    const std::string count = member_of(each, "count");
    if (count.empty() || count.starts_with('-')) continue;
    list += fmt::format("{}{}{}={},", member_of(each, "type"), name.empty() ? "" : "/", name, count);
  }
  return list;
}

class JsonRows final : public ConvertedRows {
 public:
  JsonRows(Lines& lines, Problems& problems) : texts_(lines, problems), problems_(problems) {}

 private:
  bool read(Run& run) override {
    for (std::string text; texts_.next(text, run.where);) {
      try {
        convert(Json::parse(text), run);
        return true;
      } catch (const Json::exception&) {
        problems_.add(run.where,
                      "the job that starts here is not as sacct --json writes it; export it again");
      }
    }
    return false;
  }

  void convert(const Json& job, Run& run) {
    if (!job.contains("time"))
      problems_.stop(run.where,
                     "this job has no \"time\", as in the output of squeue; use sacct --json instead");
    const Json& times = job.at("time");
    const auto time = [&](const char* name) {
      std::string value = member_of(times, name);
      return value == "0" ? "" : value;
    };
    const std::string task = member_of(job.value("array", Json{}), "task_id");
    run.id = task.empty() ? member_of(job, "job_id") : member_of(job.at("array"), "job_id") + "_" + task;
    run.cluster = member_of(job, "cluster");
    run.user = member_of(job, "user");
    run.group = member_of(job, "group");
    run.account = member_of(job, "account");
    run.queue = member_of(job, "partition");
    run.qos = member_of(job, "qos");
    run.name = member_of(job, "name");
    run.submit = time("submission");
    run.start = time("start");
    run.end = time("end");
    run.elapsed = member_of(times, "elapsed");
    run.resources = tres_in(job);
    // Older versions write no limit as a number near 2^32.
    if (const std::string minutes = time("limit"); !minutes.empty() && minutes.size() < 8)
      run.limit = minutes + "m";
    for (const std::string* value :
         {&run.id, &run.user, &run.group, &run.account, &run.queue, &run.qos, &run.name}) {
      if (value->find('\0') != std::string::npos) problems_.stop(run.where, "this job holds a NUL character");
    }
  }

  JobTexts texts_;
  Problems& problems_;
};

}  // namespace

bool looks_like_sacct_json(std::string_view head) {
  std::string start{text::trimmed(head)};
  std::erase_if(
      start, [](char letter) { return letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n'; });
  return start.starts_with(R"({"jobs":[{)") || start.starts_with(R"({"jobs":[])") ||
         start.starts_with(R"({"errors":[],"jobs":[)") ||
         (start.starts_with(R"({"meta":{)") && text::mentions(start, R"("plugin)") &&
          text::mentions(start, "slurm"));
}

void read_sacct_json(Lines& lines, const TraceFile& file, TraceBuilder& builder, Problems& problems) {
  JsonRows rows{lines, problems};
  read_accounting(rows, lines, file, builder, problems);
}

}  // namespace fairfeed::workload

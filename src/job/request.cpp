// The part of codec.h that reads and checks what a user submits. The rest is of forms that fairfeed writes
// itself.
#include <algorithm>
#include <chrono>
#include <ctime>
#include <iterator>
#include <sstream>
#include <stdexcept>

#include <nlohmann/json.hpp>

#include "job/codec.h"
#include "job/fields.h"
#include "text/dates.h"
#include "text/display.h"
#include "text/numbers.h"
#include "text/utf8.h"

namespace fairfeed::job {
namespace {

void read_work(const Fields& fields, Spec& job) {
  if (static_cast<int>(fields.has("command")) + static_cast<int>(fields.has("args")) +
          static_cast<int>(fields.has("payload")) !=
      1) {
    throw Refusal(Fault::invalid, R"(a job has one of "command", "args" and "payload")");
  }
  if (const Json* payload = fields.find("payload")) {
    if (!payload->is_string()) refuse_field("payload", "must be a string; put JSON or base64 inside one");
    job.command = *payload;
    job.is_payload = true;
  } else if (fields.has("command")) {
    job.command = fields.required("command", limits::max_job_bytes);
  } else {
    const Json& words = fields.list("args", limits::max_job_bytes);
    if (words.empty()) refuse_field("args", "is empty");
    job.command = "exec";  // so that the program is run, and not a builtin of the shell
    for (const Json& word : words)
      job.command += ' ' + text::shell_word(text_in(word, "args", limits::max_job_bytes));
  }
}

void read_dependencies(const Fields& fields, Spec& job) {
  job.after = fields.references("after", limits::max_dependencies);
  job.after_any = fields.references("after_any", limits::max_dependencies);
  std::erase_if(job.after_any, [&](JobId id) { return std::ranges::binary_search(job.after, id); });
  job.after.insert(job.after.end(), job.after_any.begin(), job.after_any.end());
  if (!job.after_any.empty()) sort_ids(job.after);
  if (job.after.size() > limits::max_dependencies)
    refuse_field("after_any", R"(and "after" together name too many jobs; name their batch instead)");
  job.after_batch = fields.names("after_batch", limits::max_awaited_batches);
  job.after_any_batch = fields.names("after_any_batch", limits::max_awaited_batches);
  job.max_running = fields.whole("max_running", 1, limits::max_array).value_or(0);
  if (job.max_running > 0 && job.batch.empty()) refuse_field("max_running", R"(needs a "batch")");
}

// A payload runs as its worker's account, so its submitter has no say in how.
void read_how_to_run(const Fields& fields, Spec& job) {
  job.variables = fields.variables("env");
  job.output = fields.text("output", limits::max_folder_bytes);
  job.has_terminal = fields.flag("terminal");
  job.on_end = fields.text("on_end", limits::max_job_bytes);
  job.handler = fields.text("handler");
  if (!job.handler.empty() && !job.is_payload)
    refuse_field("handler", "is for payloads, and not for commands");
  if (job.has_terminal && !job.output.empty()) refuse_field("output", R"(cannot go with "terminal")");
  if (job.is_payload && (!job.variables.empty() || !job.output.empty() || job.has_terminal))
    throw Refusal(Fault::invalid, R"("env", "output" and "terminal" are for commands, and not for payloads)");
}

void read_keys(const Fields& fields, Spec& job) {
  job.key = fields.text("key", limits::max_key_bytes);
  job.unique_key = fields.text("unique_key", limits::max_key_bytes);
  job.sequence = fields.text("sequence", limits::max_key_bytes);
  job.debounce = fields.duration("debounce", limits::max_timeout).value_or(Duration{});
  if (job.debounce > Duration::zero() && job.unique_key.empty())
    refuse_field("debounce", R"(needs a "unique_key")");
  // A job that awaits its turn would hold a place that the job ahead of it may need.
  if (!job.sequence.empty() && job.max_running > 0)
    refuse_field("sequence", R"(cannot go with "max_running")");
  // If the job that it replaces is running, that one must end first, or its old result could be the last.
  if (job.debounce > Duration::zero() && job.sequence.empty() && job.max_running == 0)
    job.sequence = "debounce " + job.unique_key;
}

Backoff backoff_in(const Fields& fields) {
  const Backoff backoff{fields.duration("backoff", limits::max_timeout),
                        fields.duration("max_backoff", limits::max_timeout), fields.real("jitter")};
  if (backoff.jitter && !(*backoff.jitter >= 0 && *backoff.jitter <= 1))
    refuse_field("jitter", "must be from 0 to 1");
  return backoff;
}

// Returns the next time at which the local clock shows `value`, such as 22:00.
std::optional<WallTime> next_time_of_day(std::string_view value, WallTime now) {
  const std::time_t today = std::chrono::system_clock::to_time_t(now);
  for (int days = 0; days < 3; ++days) {
    std::tm local{};
    ::localtime_r(&today, &local);
    const std::string written{value};
    const char* rest = ::strptime(written.c_str(), "%H:%M", &local);
    if (rest == nullptr || *rest != '\0') break;
    local.tm_mday += days;
    local.tm_sec = 0;
    local.tm_isdst = -1;
    if (const WallTime time{std::chrono::seconds{std::mktime(&local)}}; time > now) return time;
  }
  return std::nullopt;
}

}  // namespace

Spec spec_from_request(const Json& object) {
  const Fields fields{object, {"command",     "args",          "payload",    "user",        "folder",
                               "key",         "batch",         "priority",   "timeout",     "retries",
                               "labels",      "decimal_comma", "need",       "at",          "after",
                               "preemptible", "grace",         "after_any",  "after_batch", "after_any_batch",
                               "max_running", "env",           "output",     "terminal",    "on_end",
                               "requeue_on",  "handler",       "unique_key", "debounce",    "sequence",
                               "backoff",     "max_backoff",   "jitter"}};
  Spec job;
  job.user = text::trimmed(fields.text("user"));
  job.folder = fields.text("folder", limits::max_folder_bytes);
  job.batch = fields.text("batch");
  job.priority = fields.whole("priority", -limits::max_priority, limits::max_priority).value_or(0);
  job.timeout = fields.duration("timeout", limits::max_timeout).value_or(Duration{});
  job.retries = static_cast<int>(fields.whole("retries", 0, limits::max_retries).value_or(0));
  job.grace = fields.duration("grace", limits::max_grace).value_or(limits::kill_grace);
  job.preemptible = fields.flag("preemptible");
  job.requeue_on = static_cast<int>(fields.whole("requeue_on", -limits::max_signal, 255).value_or(0));
  job.labels = fields.labels("labels");
  job.decimal_comma = fields.flag("decimal_comma");
  job.need = fields.resources("need");
  job.at = fields.time("at");
  job.backoff = backoff_in(fields);
  read_dependencies(fields, job);
  read_keys(fields, job);
  read_work(fields, job);
  read_how_to_run(fields, job);
  return job;
}

Environment environment_from_request(const Json& object) {
  const Fields fields{object, {"variables", "umask"}};
  Environment environment{fields.variables("variables")};
  if (const auto mask = fields.whole("umask", 0, 0777)) environment.umask = static_cast<int>(*mask);
  return environment;
}

std::optional<WallTime> parse_start_time(std::string_view value, WallTime now) try {
  const bool is_date = text::looks_like_date(value);
  if (!is_date && value.find(':') != std::string_view::npos) return next_time_of_day(value, now);
  const std::chrono::duration<double> time =
      is_date ? std::chrono::duration<double>{text::parse_date(value)}
              : std::chrono::duration<double>{now.time_since_epoch()} +
                    text::parse_duration(value.substr(value.starts_with('+') ? 1 : 0));
  if (time.count() < 0 || time.count() > 1e10) return std::nullopt;
  return WallTime{std::chrono::round<Duration>(time)};
} catch (const std::invalid_argument&) {
  return std::nullopt;
}

std::vector<std::string> split_ids(std::string list) {
  std::ranges::replace_if(
      list, [](char letter) { return std::string_view{"[],\""}.find(letter) != std::string_view::npos; },
      ' ');
  std::istringstream items{list};
  return {std::istream_iterator<std::string>{items}, {}};
}

}  // namespace fairfeed::job

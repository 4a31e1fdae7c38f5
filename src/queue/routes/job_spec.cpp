#include "queue/routes/job_spec.h"

#include "text/display.h"
#include "text/utf8.h"

namespace fairfeed::queue {
namespace {

void read_work(const Fields& fields, store::JobSpec& job) {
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

}  // namespace

store::JobSpec spec_from(const Json& object, const Caller& caller) {
  const Fields fields{object,
                      {"command", "args", "payload", "user", "folder", "key", "batch", "priority", "timeout",
                       "retries", "labels", "decimal_comma", "need", "at", "after"}};
  store::JobSpec job{
      .user = std::string{text::trimmed(fields.text("user"))},
      .submitter = caller.name,
      .account = caller.account,
      .trusted = caller.has_tables,
      .folder = fields.text("folder", limits::max_folder_bytes),
      .key = fields.text("key", limits::max_key_bytes),
      .batch = fields.text("batch"),
      .priority = fields.whole("priority", -limits::max_priority, limits::max_priority).value_or(0),
      .timeout = fields.duration("timeout", limits::max_timeout).value_or(Duration{}),
      .retries = static_cast<int>(fields.whole("retries", 0, limits::max_retries).value_or(0)),
      .labels = fields.labels("labels"),
      .decimal_comma = fields.flag("decimal_comma"),
      .need = fields.resources("need"),
      .at = fields.time("at"),
      .after = fields.ids("after", limits::max_dependencies)};
  if (job.user.empty()) job.user = caller.name;
  read_work(fields, job);
  return job;
}

}  // namespace fairfeed::queue

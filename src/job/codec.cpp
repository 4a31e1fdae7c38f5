#include "job/codec.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <iterator>
#include <map>
#include <sstream>
#include <stdexcept>

#include <nlohmann/json.hpp>

// RapidJSON asserts when a value has the wrong type. This makes it throw instead.
#define RAPIDJSON_ASSERT(holds) ((holds) ? void() : throw std::invalid_argument("unexpected JSON"))
#define RAPIDJSON_NAMESPACE fairfeed_rapidjson
#include <rapidjson/document.h>

#include "job/fields.h"
#include "text/dates.h"
#include "text/display.h"
#include "text/numbers.h"
#include "text/utf8.h"

namespace fairfeed::job {
namespace {

namespace rapidjson = fairfeed_rapidjson;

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

Json json_of(const Labels& labels) {
  return std::map<std::string, std::string>{labels.begin(), labels.end()};
}

Labels labels_of(const Json& object) {
  const auto labels = object.get<std::map<std::string, std::string>>();
  return {labels.begin(), labels.end()};
}

Resources amounts_in(const Json& object) {
  Resources resources;
  for (const auto& [name, amount] : object.items()) resources.set(name, amount);
  return resources;
}

Duration duration_of(double time, Duration most) {
  return std::chrono::round<Duration>(std::chrono::duration<double>{std::clamp(time, 0.0, seconds(most))});
}

void write_pairs(text::JsonWriter& json, const Labels& pairs) {
  json.begin_object();
  for (const auto& [name, value] : pairs) json.member(name, value);
  json.end_object();
}

void write_environment(text::JsonWriter& json, const Environment& environment) {
  write_pairs(json.begin_object().key("variables"), environment.variables);
  if (environment.umask) json.member("umask", *environment.umask);
  json.end_object();
}

// Writes how a job is to be run, which both a lease and a slot carry.
void write_setting(text::JsonWriter& json, const Launch& launch) {
  write_pairs(json.key("labels"), launch.work.labels);
  if (launch.environment) write_environment(json.key("environment"), *launch.environment);
  if (!launch.work.variables.empty()) write_pairs(json.key("env"), launch.work.variables);
  if (!launch.work.output.empty()) json.member("output", launch.work.output);
  if (launch.work.has_terminal) json.member("terminal", true);
  if (launch.cpus > 0) json.member("cpus", launch.cpus);
  if (launch.memory > 0) json.member("memory", launch.memory);
  if (launch.work.account) json.member("account", *launch.work.account);
  if (launch.work.grace != limits::kill_grace) json.key("grace").raw(Json(seconds(launch.work.grace)).dump());
  write_devices(json.member("folder", launch.work.folder).key("devices"), launch.devices);
}

std::string text_of(const rapidjson::Value& value) { return {value.GetString(), value.GetStringLength()}; }

// RapidJSON's own iterators do not compare cleanly in C++20, so this returns a span.
std::span<const rapidjson::Value::Member> members_of(const rapidjson::Value& object) {
  return {object.MemberBegin().operator->(), object.MemberCount()};
}

Labels labels_in(const rapidjson::Value& object) {
  Labels labels;
  for (const auto& [name, value] : members_of(object)) labels.emplace_back(text_of(name), text_of(value));
  return labels;
}

Devices devices_in(const rapidjson::Value& object) {
  Devices devices;
  for (const auto& [name, list] : members_of(object)) {
    std::vector<int>& indexes = devices[text_of(name)];
    for (const rapidjson::Value& index : list.GetArray()) indexes.push_back(index.GetInt());
  }
  return devices;
}

Environment environment_in(const rapidjson::Value& object) {
  Environment environment;
  for (const auto& [name, value] : members_of(object)) {
    if (text_of(name) == "variables") environment.variables = labels_in(value);
    if (text_of(name) == "umask") environment.umask = value.GetInt();
  }
  return environment;
}

void read_member(std::string_view name, const rapidjson::Value& value, Work& work) {
  if (name == "user") work.user = text_of(value);
  if (name == "command" || name == "payload") work.command = text_of(value);
  work.is_payload |= name == "payload";
  if (name == "batch") work.batch = text_of(value);
  if (name == "account") work.account = text_of(value);
  if (name == "folder") work.folder = text_of(value);
  if (name == "timeout") work.timeout = duration_of(value.GetDouble(), limits::max_timeout);
  if (name == "grace") work.grace = duration_of(value.GetDouble(), limits::max_grace);
  if (name == "labels") work.labels = labels_in(value);
  if (name == "env") work.variables = labels_in(value);
  if (name == "output") work.output = text_of(value);
  work.has_terminal |= name == "terminal";
}

void read_launch(const rapidjson::Value& object, Launch& launch) {
  for (const auto& [key, value] : members_of(object)) {
    const std::string_view name = key.GetString();
    if (name == "id") launch.job = JobId{value.GetInt64()};
    if (name == "lease") launch.lease = text_of(value);
    if (name == "attempt") launch.attempt = value.GetInt();
    if (name == "devices") launch.devices = devices_in(value);
    if (name == "environment") launch.environment = std::make_shared<Environment>(environment_in(value));
    if (name == "cpus") launch.cpus = value.GetDouble();
    if (name == "memory") launch.memory = value.GetDouble();
    read_member(name, value, launch.work);
  }
}

Launch launch_in(const rapidjson::Value& lease) {
  Launch launch;
  read_launch(lease, launch);
  launch.id = std::to_string(static_cast<std::int64_t>(launch.job));
  return launch;
}

std::vector<JobId> ids_in(const rapidjson::Value& list) {
  std::vector<JobId> ids;
  for (const rapidjson::Value& id : list.GetArray()) ids.push_back(JobId{id.GetInt64()});
  return ids;
}

std::vector<std::string> texts_in(const rapidjson::Value& list) {
  std::vector<std::string> texts;
  for (const rapidjson::Value& text : list.GetArray()) texts.push_back(text_of(text));
  return texts;
}

void read_detail(std::string_view name, const rapidjson::Value& value, Spec& job) {
  if (name == "account") job.account = text_of(value);
  if (name == "folder") job.folder = text_of(value);
  if (name == "output") job.output = text_of(value);
  if (name == "env") job.variables = labels_in(value);
  if (name == "environment") job.environment = value.GetInt64();
  if (name == "at_us") job.at = WallTime{Duration{value.GetInt64()}};
  if (name == "grace_us") job.grace = Duration{value.GetInt64()};
  if (name == "stops") job.stops = value.GetInt();
  if (name == "after") job.after = ids_in(value);
  if (name == "after_any") job.after_any = ids_in(value);
  if (name == "after_batch") job.after_batch = texts_in(value);
  if (name == "after_any_batch") job.after_any_batch = texts_in(value);
  if (name == "max_running") job.max_running = value.GetInt64();
  job.trusted |= name == "trusted";
  job.is_payload |= name == "payload";
  job.decimal_comma |= name == "decimal_comma";
  job.preemptible |= name == "preemptible";
  job.has_terminal |= name == "terminal";
  if (name != "need") return;
  for (const auto& [resource, amount] : members_of(value))
    job.need.set(text_of(resource), amount.GetDouble());
}

// Throws std::invalid_argument unless the text is JSON. The result lasts until the thread's next call, as
// making a pool of memory for each would take longer than the parsing.
rapidjson::Document document_in(std::string_view json) {
  alignas(std::max_align_t) thread_local std::array<char, 4'096> memory;
  thread_local rapidjson::Document::AllocatorType pool{memory.data(), memory.size()};
  pool.Clear();
  rapidjson::Document document{&pool};
  if (document
          .Parse<rapidjson::kParseIterativeFlag | rapidjson::kParseFullPrecisionFlag>(json.data(),
                                                                                      json.size())
          .HasParseError())
    throw std::invalid_argument("unexpected JSON");
  return document;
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
  if (job.has_terminal && !job.output.empty()) refuse_field("output", R"(cannot go with "terminal")");
  if (job.is_payload && (!job.variables.empty() || !job.output.empty() || job.has_terminal))
    throw Refusal(Fault::invalid, R"("env", "output" and "terminal" are for commands, and not for payloads)");
}

std::vector<JobId> without_barriers(std::vector<JobId> ids, const std::vector<JobId>& left_out = {}) {
  std::erase_if(ids, [&](JobId id) { return id < JobId{} || std::ranges::binary_search(left_out, id); });
  return ids;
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
  const Fields fields{object, {"command",     "args",          "payload",   "user",        "folder",
                               "key",         "batch",         "priority",  "timeout",     "retries",
                               "labels",      "decimal_comma", "need",      "at",          "after",
                               "preemptible", "grace",         "after_any", "after_batch", "after_any_batch",
                               "max_running", "env",           "output",    "terminal",    "on_end"}};
  Spec job;
  job.user = text::trimmed(fields.text("user"));
  job.folder = fields.text("folder", limits::max_folder_bytes);
  job.key = fields.text("key", limits::max_key_bytes);
  job.batch = fields.text("batch");
  job.priority = fields.whole("priority", -limits::max_priority, limits::max_priority).value_or(0);
  job.timeout = fields.duration("timeout", limits::max_timeout).value_or(Duration{});
  job.retries = static_cast<int>(fields.whole("retries", 0, limits::max_retries).value_or(0));
  job.grace = fields.duration("grace", limits::max_grace).value_or(limits::kill_grace);
  job.preemptible = fields.flag("preemptible");
  job.labels = fields.labels("labels");
  job.decimal_comma = fields.flag("decimal_comma");
  job.need = fields.resources("need");
  job.at = fields.time("at");
  read_dependencies(fields, job);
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

std::string encode_environment(const Environment& environment) {
  text::JsonWriter json;
  write_environment(json, environment);
  return json.take();
}

Environment decode_environment(std::string_view json) { return environment_in(document_in(json)); }

Json describe(const Spec& job) {
  return {{"user", job.user},
          {job.is_payload ? "payload" : "command", job.command},
          {"folder", job.folder},
          {"key", job.own_id()},
          {"batch", job.batch},
          {"priority", job.priority},
          {"timeout", seconds(job.timeout)},
          {"retries", job.retries},
          {"grace", seconds(job.grace)},
          {"preemptible", job.preemptible},
          {"labels", json_of(job.labels)},
          {"need", json_of(job.need)},
          {"at", job.at ? Json(seconds(*job.at)) : Json{}},
          {"after", without_barriers(job.after, job.after_any)},
          {"after_any", without_barriers(job.after_any)},
          {"after_batch", job.after_batch},
          {"after_any_batch", job.after_any_batch},
          {"max_running", job.max_running > 0 ? Json(job.max_running) : Json{}},
          {"output", job.output},
          {"terminal", job.has_terminal}};
}

std::string encode_details(const Spec& job) {
  text::JsonWriter json;
  json.begin_object();
  if (job.account) json.member("account", *job.account);
  if (job.trusted) json.member("trusted", true);
  if (job.is_payload) json.member("payload", true);
  if (!job.folder.empty()) json.member("folder", job.folder);
  if (job.decimal_comma) json.member("decimal_comma", true);
  if (!job.need.empty()) json.key("need").raw(encode_resources(job.need));
  if (job.at) json.member("at_us", job.at->time_since_epoch().count());
  if (!job.after.empty()) json.key("after").raw(Json(job.after).dump());
  if (job.grace != limits::kill_grace) json.member("grace_us", job.grace.count());
  if (job.preemptible) json.member("preemptible", true);
  if (job.stops > 0) json.member("stops", job.stops);
  if (job.environment != 0) json.member("environment", job.environment);
  if (!job.variables.empty()) write_pairs(json.key("env"), job.variables);
  if (!job.output.empty()) json.member("output", job.output);
  if (job.has_terminal) json.member("terminal", true);
  if (!job.after_any.empty()) json.key("after_any").raw(Json(job.after_any).dump());
  if (!job.after_batch.empty()) json.key("after_batch").raw(Json(job.after_batch).dump());
  if (!job.after_any_batch.empty()) json.key("after_any_batch").raw(Json(job.after_any_batch).dump());
  if (job.max_running > 0) json.member("max_running", job.max_running);
  std::string details = json.end_object().take();
  return details == "{}" ? "" : std::move(details);
}

void decode_details(std::string_view json, Spec& job) {
  if (json.empty()) return;
  const rapidjson::Document details = document_in(json);
  for (const auto& [key, value] : members_of(details)) read_detail(key.GetString(), value, job);
}

std::string encode_labels(const Labels& labels) { return labels.empty() ? "" : json_of(labels).dump(); }
Labels decode_labels(std::string_view json) { return json.empty() ? Labels{} : labels_of(Json::parse(json)); }

Json json_of(const Resources& resources) {
  Json object = Json::object();
  for (const auto& [name, amount] : resources) object[name] = amount;
  return object;
}

std::string encode_resources(const Resources& resources) { return json_of(resources).dump(); }
Resources decode_resources(std::string_view json) { return amounts_in(Json::parse(json)); }

void write_devices(text::JsonWriter& json, const Devices& devices) {
  json.begin_object();
  for (const auto& [resource, indexes] : devices) {
    json.key(resource).begin_array();
    for (const int index : indexes) json.value(index);
    json.end_array();
  }
  json.end_object();
}

void write_lease(text::JsonWriter& json, const Launch& launch) {
  const Work& work = launch.work;
  json.begin_object().member("id", static_cast<std::int64_t>(launch.job)).member("lease", launch.lease);
  json.member("attempt", launch.attempt).member("user", work.user);
  json.member(work.is_payload ? "payload" : "command", work.command).member("batch", work.batch);
  json.key("timeout").raw(work.timeout == Duration{} ? "0.0" : Json(seconds(work.timeout)).dump());
  write_setting(json, launch);
  json.end_object();
}

// A reply can hold a thousand jobs, so it is parsed in place.
std::optional<std::vector<Launch>> launches_in(std::string reply) try {
  rapidjson::Document document;
  if (document.ParseInsitu<rapidjson::kParseIterativeFlag>(reply.data()).HasParseError()) return std::nullopt;
  std::int64_t log_limit = 0;
  std::vector<Launch> launches;
  for (const auto& [name, value] : members_of(document)) {
    if (text_of(name) == "log_limit") log_limit = value.GetInt64();
    if (text_of(name) != "jobs") continue;
    for (const rapidjson::Value& lease : value.GetArray()) launches.push_back(launch_in(lease));
  }
  for (Launch& launch : launches) launch.log_limit = log_limit;
  return launches;
} catch (const std::invalid_argument&) {
  return std::nullopt;
}

std::string encode_slot_details(const Launch& launch) {
  const Work& work = launch.work;
  if (launch.log.empty() && launch.devices.empty() && work.labels.empty() && work.variables.empty())
    return "";
  text::JsonWriter json;
  write_setting(json.begin_object().member("id", static_cast<std::int64_t>(launch.job)), launch);
  if (!launch.lease.empty()) {
    json.member("lease", launch.lease).member("lease_us", launch.terms.length.count());
    json.member("lease_grows", launch.terms.grows);
  }
  return json.member("log", launch.log).member("log_limit", launch.log_limit).end_object().take();
}

void decode_slot_details(std::string_view json, Launch& launch) {
  if (json.empty()) return;
  const rapidjson::Document details = document_in(json);
  read_launch(details, launch);
  for (const auto& [key, value] : members_of(details)) {
    const std::string_view name = key.GetString();
    if (name == "lease_us") launch.terms.length = Duration{value.GetInt64()};
    if (name == "lease_grows") launch.terms.grows = value.GetBool();
    if (name == "log") launch.log = text_of(value);
    if (name == "log_limit") launch.log_limit = value.GetInt64();
  }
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

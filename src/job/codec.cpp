#include "job/codec.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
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

// Writes the account, folder, devices and grace, which both a lease and a slot carry.
void write_setting(text::JsonWriter& json, const Launch& launch) {
  if (launch.work.account) json.member("account", *launch.work.account);
  if (launch.work.grace != limits::kill_grace) json.key("grace").raw(Json(seconds(launch.work.grace)).dump());
  write_devices(json.member("folder", launch.work.folder).key("devices"), launch.devices);
}

void read_setting(const Json& object, Launch& launch) {
  if (object.contains("account")) launch.work.account = object.at("account");
  if (object.contains("grace")) launch.work.grace = duration_of(object.at("grace"), limits::max_grace);
  object.at("folder").get_to(launch.work.folder);
  object.at("devices").get_to(launch.devices);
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
}

Launch launch_in(const rapidjson::Value& lease) {
  Launch launch;
  for (const auto& [key, value] : members_of(lease)) {
    const std::string_view name = key.GetString();
    if (name == "id") launch.job = JobId{value.GetInt64()};
    if (name == "lease") launch.lease = text_of(value);
    if (name == "attempt") launch.attempt = value.GetInt();
    if (name == "devices") launch.devices = devices_in(value);
    read_member(name, value, launch.work);
  }
  launch.id = std::to_string(static_cast<std::int64_t>(launch.job));
  return launch;
}

}  // namespace

Spec spec_from_request(const Json& object) {
  const Fields fields{object,
                      {"command", "args", "payload", "user", "folder", "key", "batch", "priority", "timeout",
                       "retries", "labels", "decimal_comma", "need", "at", "after", "preemptible", "grace"}};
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
  job.after = fields.ids("after", limits::max_dependencies);
  read_work(fields, job);
  return job;
}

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
          {"after", job.after}};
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
  std::string details = json.end_object().take();
  return details == "{}" ? "" : std::move(details);
}

void decode_details(std::string_view json, Spec& job) {
  if (json.empty()) return;
  const Json details = Json::parse(json);
  if (details.contains("account")) job.account = details["account"];
  job.trusted = details.contains("trusted");
  job.is_payload = details.contains("payload");
  job.folder = details.value("folder", "");
  job.decimal_comma = details.contains("decimal_comma");
  if (details.contains("need")) job.need = amounts_in(details["need"]);
  if (details.contains("at_us")) job.at = WallTime{Duration{details["at_us"].get<std::int64_t>()}};
  if (details.contains("after")) details["after"].get_to(job.after);
  if (details.contains("grace_us")) job.grace = Duration{details["grace_us"].get<std::int64_t>()};
  job.preemptible = details.contains("preemptible");
  job.stops = details.value("stops", 0);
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
  json.key("labels").begin_object();
  for (const auto& [name, value] : work.labels) json.member(name, value);
  write_setting(json.end_object(), launch);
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
  if (launch.log.empty() && launch.devices.empty()) return "";
  text::JsonWriter json;
  write_setting(json.begin_object(), launch);
  return json.member("log", launch.log).member("log_limit", launch.log_limit).end_object().take();
}

void decode_slot_details(std::string_view json, Launch& launch) {
  if (json.empty()) return;
  const Json details = Json::parse(json);
  read_setting(details, launch);
  details.at("log").get_to(launch.log);
  details.at("log_limit").get_to(launch.log_limit);
}

// "1:30" could be a time of day or a duration, so it is refused.
std::optional<WallTime> parse_start_time(std::string_view value, WallTime now) try {
  const bool is_date = text::looks_like_date(value);
  if (!is_date && value.find(':') != std::string_view::npos) return std::nullopt;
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

#include "job/codec.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <stdexcept>

#include <nlohmann/json.hpp>

#include "job/handler.h"
#include "job/rapidjson.h"

namespace fairfeed::job {
namespace {

using core::Duration;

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
  if (!launch.work.handler.empty()) json.member("handler", launch.work.handler);
  if (launch.work.has_terminal) json.member("terminal", true);
  if (launch.work.requeue_on != 0) json.member("requeue_on", launch.work.requeue_on);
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
  if (name == "handler") work.handler = text_of(value);
  if (name == "requeue_on") work.requeue_on = value.GetInt();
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

void read_task_detail(std::string_view name, const rapidjson::Value& value, Spec& job) {
  if (name == "handler") job.handler = text_of(value);
  if (name == "unique_key") job.unique_key = text_of(value);
  if (name == "debounce_us") job.debounce = Duration{value.GetInt64()};
  if (name == "sequence") job.sequence = text_of(value);
  if (name == "backoff_us") job.backoff.first = Duration{value.GetInt64()};
  if (name == "max_backoff_us") job.backoff.longest = Duration{value.GetInt64()};
  if (name == "jitter") job.backoff.jitter = value.GetDouble();
}

void write_task_details(text::JsonWriter& json, const Spec& job) {
  if (!job.handler.empty()) json.member("handler", job.handler);
  if (!job.unique_key.empty()) json.member("unique_key", job.unique_key);
  if (job.debounce > Duration::zero()) json.member("debounce_us", job.debounce.count());
  if (!job.sequence.empty()) json.member("sequence", job.sequence);
  if (job.backoff.first) json.member("backoff_us", job.backoff.first->count());
  if (job.backoff.longest) json.member("max_backoff_us", job.backoff.longest->count());
  if (job.backoff.jitter) json.member("jitter", *job.backoff.jitter);
}

Json seconds_or_null(std::optional<Duration> time) { return time ? Json(seconds(*time)) : Json{}; }

void read_detail(std::string_view name, const rapidjson::Value& value, Spec& job) {
  read_task_detail(name, value, job);
  if (name == "account") job.account = text_of(value);
  if (name == "folder") job.folder = text_of(value);
  if (name == "output") job.output = text_of(value);
  if (name == "env") job.variables = labels_in(value);
  if (name == "environment") job.environment = value.GetInt64();
  if (name == "at_us") job.at = WallTime{Duration{value.GetInt64()}};
  if (name == "grace_us") job.grace = Duration{value.GetInt64()};
  if (name == "stops") job.stops = value.GetInt();
  if (name == "requeue_on") job.requeue_on = value.GetInt();
  if (name == "outlasted_us") job.outlasted = Duration{value.GetInt64()};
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

std::vector<JobId> without_barriers(std::vector<JobId> ids, const std::vector<JobId>& left_out = {}) {
  std::erase_if(ids, [&](JobId id) { return id < JobId{} || std::ranges::binary_search(left_out, id); });
  return ids;
}

}  // namespace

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
          {"requeue_on", job.requeue_on != 0 ? Json(job.requeue_on) : Json{}},
          {"output", job.output},
          {"terminal", job.has_terminal},
          {"handler", handler_of(job)},
          {"unique_key", job.unique_key},
          {"debounce", seconds(job.debounce)},
          {"sequence", job.sequence},
          {"backoff", seconds_or_null(job.backoff.first)},
          {"max_backoff", seconds_or_null(job.backoff.longest)},
          {"jitter", job.backoff.jitter ? Json(*job.backoff.jitter) : Json{}}};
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
  if (job.requeue_on != 0) json.member("requeue_on", job.requeue_on);
  if (job.outlasted > Duration::zero()) json.member("outlasted_us", job.outlasted.count());
  if (job.environment != 0) json.member("environment", job.environment);
  if (!job.variables.empty()) write_pairs(json.key("env"), job.variables);
  if (!job.output.empty()) json.member("output", job.output);
  if (job.has_terminal) json.member("terminal", true);
  if (!job.after_any.empty()) json.key("after_any").raw(Json(job.after_any).dump());
  if (!job.after_batch.empty()) json.key("after_batch").raw(Json(job.after_batch).dump());
  if (!job.after_any_batch.empty()) json.key("after_any_batch").raw(Json(job.after_any_batch).dump());
  if (job.max_running > 0) json.member("max_running", job.max_running);
  write_task_details(json, job);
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

}  // namespace fairfeed::job

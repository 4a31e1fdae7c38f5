// Encodes and decodes jobs for requests, replies, leases, slots and database rows.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "job/job.h"
#include "text/json.h"

namespace fairfeed::job {

using Json = nlohmann::json;

/// Parses one job of a submit request, leaving its submitter unset. Throws a Refusal that names a bad field.
Spec spec_from_request(const Json& object);

/// Parses the member `environment` of a submit request. Throws a Refusal that names a bad field.
Environment environment_from_request(const Json& object);
std::string encode_environment(const Environment& environment);
Environment decode_environment(std::string_view json);

/// Returns the fields of a job that the API shows.
Json describe(const Spec& job);

/// Encodes the fields that have no database column. Returns an empty string if all have their defaults.
std::string encode_details(const Spec& job);
void decode_details(std::string_view json, Spec& job);

/// Encodes labels as a JSON object, or as an empty string if there are none.
std::string encode_labels(const Labels& labels);
Labels decode_labels(std::string_view json);

Json json_of(const Resources& resources);
std::string encode_resources(const Resources& resources);
Resources decode_resources(std::string_view json);
void write_devices(text::JsonWriter& json, const Devices& devices);

/// Writes one job of the reply to a lease request.
void write_lease(text::JsonWriter& json, const Launch& launch);
/// Parses the reply to a lease request, ignoring unknown members. Returns nothing if it is malformed.
std::optional<std::vector<Launch>> launches_in(std::string reply);

/// Encodes the parts of a launch that a slot has no field for. For most jobs of a run the result is empty.
std::string encode_slot_details(const Launch& launch);
void decode_slot_details(std::string_view json, Launch& launch);

/// Parses the value of `--at` or of a column `at`, which is a date, a duration from `now`, or a time of day
/// such as 22:00, which is the next one in local time. Returns nothing for any other text.
std::optional<WallTime> parse_start_time(std::string_view value, WallTime now);

/// Splits the value of `--after` or of a column `after`: ids separated by commas or spaces, or a JSON list.
std::vector<std::string> split_ids(std::string list);

}  // namespace fairfeed::job

// Every form in which a job is written: in a request, a reply, a lease, a slot and a table.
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

/// Reads a job of a submit request. It leaves out who sent it, and throws a Refusal that names the field.
Spec spec_from_request(const Json& object);

/// Writes the fields that the API shows of a job.
Json describe(const Spec& job);

/// Writes the fields that have no column of their own. Returns empty text if all have their defaults.
std::string encode_details(const Spec& job);
void decode_details(std::string_view json, Spec& job);

/// No labels are written as empty text.
std::string encode_labels(const Labels& labels);
Labels decode_labels(std::string_view json);

Json json_of(const Resources& resources);
std::string encode_resources(const Resources& resources);
Resources decode_resources(std::string_view json);
void write_devices(text::JsonWriter& json, const Devices& devices);

/// One job in the reply to a request for leases.
void write_lease(text::JsonWriter& json, const Launch& launch);
/// Reads that whole reply, and passes over members that it does not know. Returns nothing if it is no such
/// reply.
std::optional<std::vector<Launch>> launches_in(std::string reply);

/// The part of a launch for which a slot has no field. It is empty text for most of the jobs of a run.
std::string encode_slot_details(const Launch& launch);
void decode_slot_details(std::string_view json, Launch& launch);

/// Reads the value of `--at` or of a column `at`: a date, or a duration from `now`. Returns nothing for other
/// text.
std::optional<WallTime> parse_start_time(std::string_view value, WallTime now);

/// Splits the value of `--after` or of a column `after`, which lists ids with commas or spaces, or in JSON.
std::vector<std::string> split_ids(std::string list);

}  // namespace fairfeed::job

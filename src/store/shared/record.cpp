#include "store/shared/record.h"

#include <nlohmann/json.hpp>

namespace fairfeed::store {
namespace {

nlohmann::json amounts_of(const Resources& resources) {
  nlohmann::json object = nlohmann::json::object();
  for (const auto& [name, amount] : resources) object[name] = amount;
  return object;
}

Resources amounts_in(const nlohmann::json& object) {
  Resources resources;
  for (const auto& [name, amount] : object.items()) resources.set(name, amount);
  return resources;
}

}  // namespace

// Each key is left out if it has its default.
std::string encode_details(const JobSpec& job) {
  nlohmann::json details = nlohmann::json::object();
  if (job.account) details["account"] = *job.account;
  if (job.trusted) details["trusted"] = true;
  if (job.is_payload) details["payload"] = true;
  if (!job.folder.empty()) details["folder"] = job.folder;
  if (job.decimal_comma) details["decimal_comma"] = true;
  if (!job.need.empty()) details["need"] = amounts_of(job.need);
  if (job.at) details["at_us"] = job.at->time_since_epoch().count();
  if (!job.after.empty()) details["after"] = job.after;
  return details.dump();
}

void decode_details(std::string_view json, JobSpec& job) {
  if (json.empty()) return;
  const nlohmann::json details = nlohmann::json::parse(json);
  if (details.contains("account")) job.account = details["account"];
  job.trusted = details.contains("trusted");
  job.is_payload = details.contains("payload");
  job.folder = details.value("folder", "");
  job.decimal_comma = details.contains("decimal_comma");
  if (details.contains("need")) job.need = amounts_in(details["need"]);
  if (details.contains("at_us")) job.at = WallTime{core::Duration{details["at_us"].get<std::int64_t>()}};
  if (details.contains("after")) details["after"].get_to(job.after);
}

std::string encode_resources(const Resources& resources) { return amounts_of(resources).dump(); }
Resources decode_resources(std::string_view json) { return amounts_in(nlohmann::json::parse(json)); }

}  // namespace fairfeed::store

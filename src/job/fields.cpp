#include "job/fields.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/amount.h"
#include "job/environment.h"
#include "text/dates.h"
#include "text/display.h"
#include "text/numbers.h"
#include "text/spelling.h"
#include "text/utf8.h"

namespace fairfeed::job {
namespace {

// Reads a number, or parses a string with `parse`, whose std::invalid_argument ends the Refusal's message.
template <class Parse>
double number_in(const Json& value, std::string_view name, Parse parse) {
  if (value.is_number()) return value.get<double>();
  if (!value.is_string()) refuse_field(name, "must be a number");
  const auto& written = value.get_ref<const std::string&>();
  try {
    return parse(written);
  } catch (const std::invalid_argument& error) {
    refuse_field(name, fmt::format("is {}, which {}", text::quote(written), error.what()));
  }
}

double plain_number(const std::string& written) { return text::parse_number(written); }

std::int64_t whole_in(const Json& value, std::string_view name, std::int64_t least, std::int64_t most) {
  const double number = number_in(value, name, plain_number);
  if (number != std::floor(number) || number < static_cast<double>(least) ||
      number > static_cast<double>(most)) {
    refuse_field(name, fmt::format("must be a whole number from {} to {}", least, most));
  }
  return static_cast<std::int64_t>(number);
}

std::string name_in(const std::string& key, std::string_view of) {
  std::string name = text::folded(text_in(key, of, limits::max_name_bytes));
  if (name.empty()) refuse_field(of, "has an empty name");
  return name;
}

}  // namespace

void refuse_field(std::string_view name, std::string_view cause) {
  throw Refusal(Fault::invalid, fmt::format("{} {}", text::quote(name), cause));
}

std::string text_in(const Json& value, std::string_view name, std::size_t most) {
  if (!value.is_string()) refuse_field(name, "must be a string");
  const auto& written = value.get_ref<const std::string&>();
  if (written.size() > most)
    throw Refusal(Fault::too_large, fmt::format("{} is over the limit of {} bytes", text::quote(name), most));
  if (written.find('\0') != std::string::npos) refuse_field(name, "has a NUL character");
  return written;
}

Fields::Fields(const Json& object, std::initializer_list<std::string_view> known) : object_(object) {
  if (!object.is_object()) throw Refusal(Fault::invalid, "this must be a JSON object");
  for (const auto& [name, value] : object.get_ref<const Json::object_t&>()) {
    if (std::ranges::find(known, name) == known.end()) {
      refuse_field(name, known.size() == 0 ? "is unknown" : "is unknown; " + text::suggestion(name, known));
    }
  }
}

const Json* Fields::find(const char* name) const {
  const std::string_view wanted = name;
  for (const auto& [key, value] :
       object_.get_ref<const Json::object_t&>()) {  // there are few, and most are absent
    if (key == wanted) return value.is_null() ? nullptr : &value;
  }
  return nullptr;
}

std::string Fields::text(const char* name, std::size_t most) const {
  const Json* value = find(name);
  return value == nullptr ? "" : text_in(*value, name, most);
}

std::string Fields::required(const char* name, std::size_t most) const {
  std::string value = text(name, most);
  if (value.empty()) refuse_field(name, "is missing or empty");
  return value;
}

std::optional<std::int64_t> Fields::whole(const char* name, std::int64_t least, std::int64_t most) const {
  const Json* value = find(name);
  return value == nullptr ? std::nullopt : std::optional{whole_in(*value, name, least, most)};
}

std::optional<double> Fields::real(const char* name) const {
  const Json* value = find(name);
  return value == nullptr ? std::nullopt : std::optional{number_in(*value, name, plain_number)};
}

bool Fields::flag(const char* name) const {
  const Json* value = find(name);
  if (value != nullptr && value->is_string() && (*value == "true" || *value == "false"))
    return *value == "true";
  if (value != nullptr && !value->is_boolean()) refuse_field(name, "must be true or false");
  return value != nullptr && value->get<bool>();
}

std::optional<Duration> Fields::duration(const char* name, Duration most) const {
  const Json* value = find(name);
  if (value == nullptr) return std::nullopt;
  const double number = number_in(
      *value, name, [](const std::string& written) { return text::parse_duration(written).count(); });
  if (number < 0 || number > seconds(most))
    refuse_field(name, fmt::format("must be from 0 to {} seconds", seconds(most)));
  return std::chrono::ceil<Duration>(std::chrono::duration<double>{number});
}

std::optional<WallTime> Fields::time(const char* name) const {
  const Json* value = find(name);
  if (value == nullptr) return std::nullopt;
  const double number =
      number_in(*value, name, [](const std::string& written) { return text::parse_date(written).count(); });
  if (number < 0 || number > 1e10) refuse_field(name, "must be a date, or seconds since 1970");
  return WallTime{std::chrono::round<Duration>(std::chrono::duration<double>{number})};
}

const Json& Fields::list(const char* name, std::size_t most) const {
  static const Json none = Json::array();
  const Json* value = find(name);
  if (value == nullptr) return none;
  if (!value->is_array()) refuse_field(name, "must be a list");
  if (value->size() > most)
    throw Refusal(Fault::too_large,
                  fmt::format("{} has over {} items; send fewer at a time", text::quote(name), most));
  return *value;
}

std::vector<std::int64_t> Fields::wholes(const char* name, std::size_t most) const {
  std::vector<std::int64_t> all;
  for (const Json& number : list(name, most)) all.push_back(whole_in(number, name, 1, limits::max_whole));
  return all;
}

std::vector<JobId> Fields::ids(const char* name, std::size_t most) const {
  std::vector<JobId> all;
  for (const std::int64_t id : wholes(name, most)) all.push_back(JobId{id});
  sort_ids(all);
  return all;
}

std::vector<JobId> Fields::references(const char* name, std::size_t most) const {
  std::vector<JobId> all;
  for (const Json& number : list(name, most)) {
    const bool is_relative = number.is_number_integer() && number < 0;
    all.push_back(JobId{is_relative ? whole_in(number, name, -limits::max_whole, -1)
                                    : whole_in(number, name, 1, limits::max_whole)});
  }
  sort_ids(all);
  return all;
}

std::vector<std::string> Fields::names(const char* name, std::size_t most) const {
  std::vector<std::string> all;
  for (const Json& item : list(name, most)) {
    if (all.emplace_back(text_in(item, name, limits::max_name_bytes)).empty())
      refuse_field(name, "has an empty name");
  }
  return all;
}

Labels Fields::variables(const char* name) const {
  const Json* object = find(name);
  if (object == nullptr) return {};
  if (!object->is_object()) refuse_field(name, "must be an object of strings");
  Labels all;
  for (const auto& [key, given] : object->get_ref<const Json::object_t&>()) {
    if (key.empty() || key.find_first_of(std::string_view{"=\0", 2}) != std::string::npos)
      refuse_field(name, fmt::format("has {}, which cannot be a variable's name", text::quote(key)));
    std::string value = text_in(given, key, limits::max_job_bytes);
    if (!is_a_credential(key, value)) all.emplace_back(key, std::move(value));
  }
  return all;
}

Devices Fields::devices(const char* name) const {
  const Json* object = find(name);
  if (object == nullptr) return {};
  if (!object->is_object() || object->size() > limits::max_resource_names)
    refuse_field(name, "must be an object of lists of indexes");
  Devices all;
  for (const auto& [resource, indexes] : object->get_ref<const Json::object_t&>()) {
    if (!indexes.is_array()) refuse_field(name, "must be an object of lists of indexes");
    std::vector<int>& listed = all[name_in(resource, name)];
    for (const Json& index : indexes)
      listed.push_back(static_cast<int>(whole_in(index, name, 0, limits::max_devices - 1)));
  }
  return all;
}

Labels Fields::labels(const char* name) const {
  const Json* object = find(name);
  if (object == nullptr) return {};
  if (!object->is_object() || object->size() > limits::max_labels)
    refuse_field(name, fmt::format("must be an object of at most {}", limits::max_labels));
  std::map<std::string, std::string> all;
  for (const auto& [key, value] : object->items()) {
    all[name_in(key, name)] = value.is_number() ? value.dump() : text_in(value, key, limits::max_job_bytes);
  }
  return {all.begin(), all.end()};
}

Resources Fields::resources(const char* name) const {
  Resources all;
  for (const auto& [resource, written] : labels(name)) {
    const double amount =
        number_in(written, resource, [](const std::string& size) { return text::parse_size(size); });
    if (!core::is_amount(amount)) refuse_field(resource, "must be from 0 to 10^15");
    if (core::to_amount(amount) > 0) all.set(resource, core::from_amount(core::to_amount(amount)));
  }
  return all;
}

}  // namespace fairfeed::job

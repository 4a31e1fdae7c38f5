#include <algorithm>
#include <set>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/limits.h"
#include "text/display.h"
#include "text/utf8.h"
#include "workload/records.h"

namespace fairfeed::workload {
namespace {

using Json = nlohmann::json;

constexpr std::size_t lines_sampled = 1'000;

std::string as_text(Json& value) {
  if (value.is_string()) return std::move(value.get_ref<std::string&>());
  return value.is_null() ? "" : value.dump();
}

// Parses one line into fields. Throws std::invalid_argument or a Json::exception.
std::vector<Field> fields_of(const std::string& line) {
  std::set<std::string> names;
  const auto check = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    const bool opens =
        event == Json::parse_event_t::object_start || event == Json::parse_event_t::array_start;
    if (opens && depth >= limits::max_json_depth) {
      throw std::invalid_argument(
          fmt::format("it nests deeper than the limit of {}", limits::max_json_depth));
    }
    if (depth == 1 && event == Json::parse_event_t::key &&
        !names.insert(text::folded(parsed.get_ref<const std::string&>())).second) {
      throw std::invalid_argument(fmt::format("it has {} twice", text::quote(parsed.get<std::string>())));
    }
    return true;
  };
  Json object = Json::parse(line, check);
  if (!object.is_object()) throw std::invalid_argument("it is not an object");

  std::vector<Field> fields;
  for (auto& [key, value] : object.get_ref<Json::object_t&>()) {
    Field field{text::folded(key), {}};
    if (!value.is_string() && !value.is_null() && field.name == "command") {
      throw std::invalid_argument("its command is not a string");
    }
    if (value.is_structured() && field.name == "user")
      throw std::invalid_argument("its user is not a string");
    field.value = as_text(value);
    if (field.value.find('\0') != std::string::npos) throw std::invalid_argument("it holds a NUL character");
    fields.push_back(std::move(field));
  }
  return fields;
}

class JsonLines final : public Records {
 public:
  JsonLines(Lines& lines, std::string_view example, Problems& problems)
      : lines_(lines), example_(example), problems_(problems) {}

  bool next(Record& record) override {
    while (lines_.next(line_)) {
      if (text::trimmed(line_).empty()) continue;
      record.where = lines_.where();
      try {
        record.fields = fields_of(line_);
        return true;
      } catch (const Json::parse_error& error) {
        refuse(fmt::format("it is not valid JSON at byte {}", error.byte));
      } catch (const Json::out_of_range&) {
        refuse("it holds a number that is too large");
      } catch (const std::invalid_argument& error) {
        refuse(error.what());
      }
    }
    return false;
  }

  Record with_all_columns(Record first) override {
    for (const std::string& line : lines_.peek(lines_sampled)) {
      try {
        for (Field& field : fields_of(line)) {
          const auto known = std::ranges::find(first.fields, field.name, &Field::name);
          if (known == first.fields.end()) {
            first.fields.push_back(std::move(field));
          } else if (known->value.empty()) {
            known->value = std::move(field.value);
          }
        }
      } catch (const std::exception&) {
        // `next` reports the line when it gets there.
      }
    }
    return first;
  }

 private:
  void refuse(std::string_view cause) {
    problems_.add(lines_.where(), fmt::format("this line is not a job: {}; write each on one line, like {}",
                                              cause, example_));
  }

  Lines& lines_;
  std::string_view example_;
  Problems& problems_;
  std::string line_;
};

}  // namespace

std::unique_ptr<Records> read_json_lines(Lines& lines, const Wanted& wanted, Problems& problems) {
  return std::make_unique<JsonLines>(lines, wanted.example, problems);
}

}  // namespace fairfeed::workload

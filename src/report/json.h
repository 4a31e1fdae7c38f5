// Writes a simulation's results as JSON. Programs rely on the keys, so they must not change.
#pragma once

#include <string>

#include "report/results.h"
#include "text/json.h"

namespace fairfeed::report {

std::string as_json(const Results& results);

// Each of these writes members into an object that the caller has begun.
void write_members(text::JsonWriter& json, const UserFigures& figures);
void write_members(text::JsonWriter& json, const OverallFigures& figures);
void write_members(text::JsonWriter& json, const std::vector<Remark>& remarks);
void write_classes(text::JsonWriter& json, const sim::ClassFigures& light, const sim::ClassFigures& heavy);

}  // namespace fairfeed::report

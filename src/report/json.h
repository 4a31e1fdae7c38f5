// Results for a program. The keys are part of the interface.
#pragma once

#include <string>

#include "report/results.h"

namespace fairfeed::report {

std::string as_json(const Results& results);

// These give members, with no braces around them.
std::string members_of(const UserFigures& figures);
std::string members_of(const OverallFigures& figures);
std::string classes_of(const sim::ClassFigures& light, const sim::ClassFigures& heavy);
std::string members_of(const std::vector<Remark>& remarks);

}  // namespace fairfeed::report

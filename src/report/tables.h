// Results for a terminal.
#pragma once

#include <chrono>
#include <string>

#include "report/results.h"

namespace fairfeed::report {

/// One policy in full, or several side by side.
std::string as_tables(const Results& results);

std::string shown_time(std::chrono::duration<double> time);

/// "+49%", "-26%", or "×12" for a large rise; empty for none.
std::string shown_change(double before, double after);

}  // namespace fairfeed::report

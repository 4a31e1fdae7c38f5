// Formats a simulation's results as tables for a terminal.
#pragma once

#include <chrono>
#include <string>

#include "report/results.h"

namespace fairfeed::report {

/// Returns tables that show one policy in full, or several side by side.
std::string as_tables(const Results& results);

std::string shown_time(std::chrono::duration<double> time);

/// Returns the change as "+49%", "-26%" or, from tenfold up, "×12". Returns empty text if it is under 0.5%.
std::string shown_change(double before, double after);

}  // namespace fairfeed::report

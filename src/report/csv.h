// Writes the simulated run of each job as a row of CSV.
#pragma once

#include <string>
#include <string_view>

#include "core/units.h"

namespace fairfeed::report {

inline std::string jobs_header(bool has_machines) {
  return std::string{"policy,id,user,arrival_s,start_s,finish_s"} + (has_machines ? ",machine\n" : "\n");
}

struct JobRow {
  std::string_view policy;
  std::string_view id;
  std::string_view user;
  core::Duration arrival;
  core::Duration start;
  core::Duration finish;
  std::uint32_t machine = 0;  ///< counted from 1, or 0 if there are no machines
};

/// Appends a cell and a comma. Text that a spreadsheet would take for a formula gets an apostrophe in front.
void append_text(std::string& csv, std::string_view text);
void append_row(std::string& csv, const JobRow& row);

}  // namespace fairfeed::report

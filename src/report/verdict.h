// Formats the results of a search for better policy settings, as tables or as JSON. Each trial is scored on
// the earlier part of the trace, which picks the winner, and on the later part, which tests it.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "report/results.h"

namespace fairfeed::report {

struct Trial {
  std::vector<std::string> values;  ///< one for each key; empty for the unchanged policy
  std::optional<double> earlier;    ///< the score, or nothing if some job could never run
  double later = 0;
  OverallFigures later_figures;
  sim::ClassFigures light;  ///< measured on the later part
  sim::ClassFigures heavy;
};

struct Tuning {
  std::string goal;
  bool goal_is_time = false;
  std::vector<std::string> keys;
  std::size_t earlier_jobs = 0;
  std::size_t later_jobs = 0;
  Trial as_it_is;
  std::vector<Trial> trials;  ///< sorted by the earlier score, best first
  std::string file;           ///< the file to which the best policy was written
  std::vector<Remark> remarks;
};

std::string as_tables(const Tuning& tuned);
std::string as_json(const Tuning& tuned);

}  // namespace fairfeed::report

// What a search for better settings found, for a terminal or for a program.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "report/results.h"

namespace fairfeed::report {

struct Trial {
  std::vector<std::string> values;  ///< one for each key; none for the policy as it is
  std::optional<double> earlier;    ///< nothing if some job could never run
  double later = 0;
  OverallFigures later_figures;
  sim::ClassFigures light;  ///< on the later part
  sim::ClassFigures heavy;
};

struct Verdict {
  std::string goal;
  bool goal_is_time = false;
  std::vector<std::string> keys;
  std::size_t earlier_jobs = 0;
  std::size_t later_jobs = 0;
  Trial as_it_is;
  std::vector<Trial> trials;  ///< the best on the earlier part first
  std::string file;           ///< that holds the best
  std::vector<Remark> remarks;
};

std::string as_tables(const Verdict& verdict);
std::string as_json(const Verdict& verdict);

}  // namespace fairfeed::report

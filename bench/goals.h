// The headline figures of a run, in one table at its end.
#pragma once

#include <optional>
#include <string>

namespace fairfeed::bench {

/// Another way to do the work, and the least that fairfeed's rate should be over its own.
struct Rival {
  std::string name;
  double rate = 0;
  std::optional<double> goal;
};

struct Goal {
  std::string work;
  double rate = 0;
  std::optional<Rival> peer;   ///< what one would use instead
  std::optional<Rival> floor;  ///< the bare cost of the work
};

/// Each benchmark adds its own.
void add_goal(const Goal& goal);
void print_goals();

}  // namespace fairfeed::bench

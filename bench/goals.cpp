#include "goals.h"

#include <cmath>
#include <vector>

#include <fmt/core.h>

#include "harness.h"
#include "text/numbers.h"

namespace fairfeed::bench {
namespace {

using Cells = std::vector<std::string>;

std::vector<Cells>& goal_rows() {
  static std::vector<Cells> rows;
  return rows;
}

std::string shown_rate(double rate) {
  return rate < 100 ? fmt::format("{:.1f}", rate) : text::format_count(std::llround(rate));
}

Cells cells_for(double ours, const std::optional<Rival>& rival) {
  if (!rival) return {"", "", ""};
  const double ratio = ours / rival->rate;
  return {
      rival->name + " " + shown_rate(rival->rate), fmt::format("{:.2f}", ratio),
      rival->goal ? fmt::format("{:.3g} {}", *rival->goal, ratio >= *rival->goal ? "met" : "MISSED") : ""};
}

}  // namespace

void add_goal(const Goal& goal) {
  Cells& row = goal_rows().emplace_back(Cells{goal.work, shown_rate(goal.rate)});
  for (const std::optional<Rival>& rival : {goal.peer, goal.floor}) {
    for (std::string& cell : cells_for(goal.rate, rival)) row.push_back(std::move(cell));
  }
}

void print_goals() {
  std::vector<Cells> rows = goal_rows();
  if (rows.empty()) return;
  heading("Jobs a second, and fairfeed's over each");
  rows.insert(rows.begin(), {"work", "fairfeed", "peer", "ratio", "goal", "floor", "ratio", "goal"});
  print_table(rows, 1);
}

}  // namespace fairfeed::bench

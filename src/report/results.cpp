#include "report/results.h"

#include <algorithm>
#include <functional>

namespace fairfeed::report {

std::vector<sim::UserId> Results::busiest_users(std::size_t most) const {
  const std::vector<UserFigures>& figures = policies.front().metrics.users;
  std::vector<sim::UserId> chosen;
  for (sim::UserId user = 0; user < figures.size(); ++user) {
    if (figures[user].jobs > 0) chosen.push_back(user);
  }
  if (chosen.size() <= most) return chosen;
  std::ranges::stable_sort(chosen, std::greater{}, [&](sim::UserId user) { return figures[user].jobs; });
  chosen.resize(most);
  return chosen;
}

}  // namespace fairfeed::report

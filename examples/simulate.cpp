// What a lane for slow queries would do for two users, before any is deployed.
#include <fairfeed/simulate.h>

#include <chrono>
#include <iostream>
#include <string>
#include <vector>

using namespace fairfeed;
using namespace std::chrono_literals;

struct Query {
  std::string user;
  std::chrono::milliseconds time;
};

int main() {
  std::vector<Query> queries;
  for (int i = 1; i <= 10; ++i) queries.push_back({"ann", i * 1ms});
  for (int i = 1; i <= 10; ++i) queries.push_back({"bob", i * 10ms});

  const auto speed = [](const Query& query) { return query.time >= 50ms ? "slow" : "fast"; };
  const auto lane = resource_managed(partitioned(&Query::user), Pool{{"connections", 1}});
  const Simulation result =
      simulate(partitioned(speed, lane), queries, {.runtime = &Query::time, .user = &Query::user});
  for (const auto& [user, figures] : result.users) {
    std::cout << user << " finishes after " << figures.finish / 1ms << " ms\n";
  }
}

// Two database connections: one for fast queries and one for slow. Users take turns in each lane.
#include <fairfeed/scheduler.h>

#include <chrono>
#include <iostream>
#include <string>

using namespace fairfeed;
using namespace std::chrono_literals;

struct Query {
  std::string user;
  std::chrono::milliseconds estimate;
};

int main() {
  const auto speed = [](const Query& query) { return query.estimate >= 50ms ? "slow" : "fast"; };
  const auto lane = resource_managed(partitioned(&Query::user), Pool{{"connections", 1}});
  Scheduler<Query> queries{partitioned(speed, lane)};

  for (const auto estimate : {900ms, 800ms, 700ms}) queries.put({"ann", estimate});
  for (const auto estimate : {1ms, 2ms}) queries.put({"bob", estimate});
  const auto slow = queries.next();
  std::cout << "while " << slow->task().user << " runs a slow query:\n";
  while (const auto lease = queries.next()) {
    std::cout << lease->task().user << " runs one of " << lease->task().estimate.count() << " ms\n";
  }
}

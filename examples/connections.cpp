// Two database connections, with users taking turns.
#include <fairfeed/scheduler.h>

#include <iostream>
#include <string>

using namespace fairfeed;

struct Query {
  std::string user;
  std::string sql;
};

int main() {
  Scheduler<Query> queries{resource_managed(partitioned(&Query::user), Pool{{"connections", 2}})};
  queries.put({"ann", "SELECT 1"});
  queries.put({"ann", "SELECT 2"});
  const auto id = queries.put({"ann", "SELECT 3"});
  queries.put({"bob", "SELECT 4"});

  auto first = queries.next();
  auto second = queries.next();
  std::cout << first->task().user << " and " << second->task().user << " are connected\n";
  std::cout << "SELECT 3 waits: " << queries.explain(id).text << '\n';

  first->close();
  while (const auto lease = queries.next()) std::cout << lease->task().sql << '\n';
}

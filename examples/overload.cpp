// A bounded queue whose users share tokens, which are known only when a request ends.
#include <fairfeed/scheduler.h>

#include <iostream>
#include <string>

using namespace fairfeed;
using namespace std::chrono_literals;

int main() {
  const auto user = rate_limited(fifo(), {.count = 10'000, .per = 1min, .counts_cost = true});
  const auto users = fair_share(std::identity{}, {.charge = Charge::cost}, user);
  const auto on_drop = [](const std::string& who, Drop why) {
    std::cout << "a request of " << who << (why == Drop::shed ? " is shed\n" : " has expired\n");
  };
  Scheduler<std::string> requests{bounded(users, 3), {.on_drop = on_drop, .counters = true}};

  for (const char* who : {"ann", "ann", "ann", "ann", "bob"}) {
    if (!requests.try_put(who, {.cost = 100, .deadline = Clock::now() + 30s}))
      std::cout << "a request of " << who << " is refused\n";
  }
  while (auto lease = requests.next()) lease->settle(250);
  std::cout << "ann has used " << requests.counters("ann").cost << " tokens\n";
}

// A server's threads, shared fairly by tenants with rate limits.
#include <fairfeed/scheduler.h>

#include <chrono>
#include <future>
#include <iostream>

using namespace fairfeed;
using namespace std::chrono_literals;

int main() {
  const auto tenant = rate_limited(fifo(), Rate{100, 1s});
  ThreadPool<std::string> pool{4, fair_share(std::identity{}, {.charge = Charge::runtime}, tenant)};
  pool.set_rate("trial", Rate{2, 1s});

  for (int i = 0; i < 3; ++i) pool.submit("trial", [] { std::cout << "trial is served\n"; });
  std::future<int> answer = pool.submit("paying", [] { return 6 * 7; });
  std::cout << "paying gets " + std::to_string(answer.get()) + "\n";
}

// A threaded server with four database connections, and a tenant who floods it with slow queries.
#include <fairfeed/scheduler.h>

#include <algorithm>
#include <future>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

using namespace fairfeed;
using namespace std::chrono_literals;

struct Connection {
  static void execute(std::chrono::milliseconds query) { std::this_thread::sleep_for(query); }
};

struct Request {
  std::string tenant;
  std::chrono::milliseconds query;
  std::promise<void> answer{};
};

class Server {
 public:
  explicit Server(const Policy<Request>& policy) : requests_(policy) {
    while (threads_.size() < 4) threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
  }

  std::future<void> ask(Request request) {
    std::future<void> answer = request.answer.get_future();
    requests_.put(std::move(request));
    return answer;
  }

 private:
  void serve(const std::stop_token& stop) {
    while (const auto lease = requests_.next(stop)) {
      Connection::execute(lease->task().query);
      lease->task().answer.set_value();
    }
  }

  ConcurrentScheduler<Request> requests_;
  std::vector<std::jthread> threads_;
};

// Of queries of 2 ms by three quiet tenants, while the noisy one keeps that many of 20 ms on their way.
void show_p99(const char* title, const Policy<Request>& policy, std::size_t noise) {
  Server server{policy};
  std::vector<std::jthread> noisy;
  while (noisy.size() < noise) {
    noisy.emplace_back([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) server.ask({"noisy", 20ms}).wait();
    });
  }
  std::vector<Clock::duration> times;
  for (const auto end = Clock::now() + 2s; Clock::now() < end; std::this_thread::sleep_for(1ms)) {
    const auto start = Clock::now();
    server.ask({"quiet " + std::to_string(times.size() % 3), 2ms}).wait();
    times.push_back(Clock::now() - start);
  }
  for (std::jthread& client : noisy) client.request_stop();
  std::ranges::sort(times);
  std::cout << title << ": " << static_cast<double>(times[times.size() * 99 / 100] / 100us) / 10 << "ms\n";
}

int main() {
  const FairShareOptions by_time{.charge = Charge::runtime, .burst = 0};
  const auto tenant = resource_managed(fifo(), Pool{{"connections", 3}});
  const auto isolated = fair_share(&Request::tenant, by_time, tenant);

  show_p99("alone", isolated, 0);
  show_p99("with the noise, first come first served", fifo(), 40);
  show_p99("in fair shares", fair_share(&Request::tenant, by_time), 40);
  show_p99("and at most three connections each", isolated, 40);
}

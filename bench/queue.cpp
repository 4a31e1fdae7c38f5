// A shared queue over HTTP, beside beanstalkd; and with ten million jobs of 100,000 users waiting.
#include <algorithm>
#include <future>
#include <thread>

#include "harness.h"
#include "peers.h"
#include "served.h"

namespace fairfeed::bench {
namespace {

using namespace std::chrono_literals;

Rates http_rates(std::size_t jobs, std::size_t batch, std::size_t users) {
  const Served served;
  Queue queue{served.address()};
  const std::vector<Queue::Job> all = jobs_of(jobs, 0, users);
  const double in = seconds_of([&] {
    for (std::size_t at = 0; at < jobs; at += batch) queue.submit(std::span{all}.subspan(at, batch));
  });
  const double out = seconds_of([&] {
    for (std::size_t at = 0; at < jobs; at += batch) queue.complete(queue.lease({.max = batch}));
  });
  return {static_cast<double>(jobs) / in, static_cast<double>(jobs) / out};
}

double p99_milliseconds(const Served& served, int samples) {
  Queue client{served.address()};
  return p99_to_start(served.address(), samples,
                      [&](const std::string& user) { client.submit({.payload = "true", .user = user}); });
}

void beside_beanstalkd() {
  heading("A shared queue over HTTP, on its Unix socket: one client, three rounds");
  const std::vector<std::pair<std::string, std::function<Rates()>>> kinds{
      {"beanstalkd", [] { return beanstalkd_rates(2'000); }},
      {"batches of 1,000, of 10 users", [] { return http_rates(100'000, 1'000, 10); }},
      {"one job a request", [] { return http_rates(2'000, 1, 10); }},
      {"batches of 1,000, of 100,000 users", [] { return http_rates(100'000, 1'000, 100'000); }}};
  std::vector<Rates> last(kinds.size());
  std::vector<Contender> contenders;
  for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
    contenders.push_back(
        {kinds[kind].first + ": in", [&, kind] { return (last[kind] = kinds[kind].second()).in; }});
    contenders.push_back({kinds[kind].first + ": out", [&, kind] { return last[kind].out; }});
  }
  const std::vector<double> rates = compare(contenders, 3);
  at_least("in batches, submitting, over beanstalkd", rates[2] / rates[0], 5);
  at_least("in batches, lease and complete", rates[3] / rates[1], 5);
  at_least("one at a time, submitting", rates[4] / rates[0], 0.5);
  at_least("one at a time, lease and complete", rates[5] / rates[1], 0.5);
  at_least("100,000 users' lease and complete, over ten's", rates[7] / rates[3], 0.5);
  at_most("submit to start on an empty queue: p99, ms", p99_milliseconds(Served{}, 500), 10);
}

void beside_the_bare_loop() {
  heading("Leasing and completing the jobs of 1,000 users, 1,000 a request: three rounds");
  constexpr std::size_t jobs = 300'000;
  constexpr std::size_t batch = 1'000;
  const auto ours = [&] {
    const Served served;
    Queue{served.address()}.submit(jobs_of(jobs, 0, 1'000));
    return jobs / seconds_of([&] {
             in_parallel(2, [&](std::size_t /*client*/) {
               Queue queue{served.address()};
               for (std::size_t at = 0; at < jobs / 2; at += batch)
                 queue.complete(queue.lease({.max = batch}));
             });
           });
  };
  const std::vector<double> rates = compare(
      {{"fairfeed, two clients", ours}, {"bare SQLite loop", [&] { return sqlite_loop_rate(jobs); }}}, 3);
  at_least("over the bare loop", rates[0] / rates[1], 0.6);
}

// The backlog needs a GPU, which the idle worker lacks.
void with_a_backlog() {
  heading("A shared queue with ten million jobs of 100,000 users");
  Served served;
  Queue queue{served.address()};
  for (std::size_t user = 0; user < 100'000; user += 20)
    queue.submit(jobs_of(2'000, user, 20, {{"gpus", 1}}));
  at_most("a newcomer's submit to start: p99, ms", p99_milliseconds(served, 500), 10);
  std::vector<double> times(5);
  for (double& time : times)
    time = 1'000 * seconds_of([&] {
             Child{std::vector<std::string>{"sh", "-c", R"(exec "$0" status --queue "$1" >/dev/null)",
                                            FAIRFEED_PROGRAM, served.address().queue}}
                 .wait();
           });
  std::ranges::sort(times);
  at_most("`fairfeed status`, the median of five: ms", times[2], 100);
  at_most("  the slowest", times[4], 100);
  const double loaded = served.megabytes();
  at_most("a restart after kill -9: s", seconds_of([&] { served.start(); }), 5);
  at_most("resident, at its peak before or after: MB", std::max(loaded, served.megabytes()), 500);
  std::this_thread::sleep_for(3s);
  const double before = served.cpu_seconds();
  std::this_thread::sleep_for(10s);
  at_most("idle: % of a core", (served.cpu_seconds() - before) * 10, 0.1);

  auto flood = std::async(std::launch::async, [&] {
    Queue{served.address()}.submit(jobs_of(1'000'000, 0, 1, {{"gpus", 1}}));
  });
  std::this_thread::sleep_for(1s);
  at_most("during a submit of a million: p99, ms", p99_milliseconds(served, 200), 10);
}

}  // namespace

void bench_queue() {
  beside_beanstalkd();
  beside_the_bare_loop();
  with_a_backlog();
}

}  // namespace fairfeed::bench

// What one caller's heavy requests cost the others on the same server.
#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "client/link.h"
#include "harness.h"
#include "served.h"
#include "support/postgres.h"

namespace fairfeed::bench {
namespace {

using namespace std::chrono_literals;
using client::Json;

// In milliseconds, the slowest of another user's submits while `work` goes on.
double longest_wait_during(const Served& served, const std::function<void()>& work) {
  Queue other{served.address()};
  const std::future<void> working = std::async(std::launch::async, work);
  double longest = 0;
  while (working.wait_for(5ms) != std::future_status::ready)
    longest = std::max(longest, 1'000 * seconds_of([&] { other.submit({.payload = "", .user = "other"}); }));
  return longest;
}

void beside_dependencies(const Served& served) {
  client::Link link{served.address()};
  Queue queue{served.address()};
  const std::vector<Queue::Job> children(
      1'000, {.payload = "", .user = "ann", .batch = "b", .after = queue.submit(jobs_of(1'000, 0, 1))});
  const Json one_request{
      {"jobs",
       std::vector<Json>(children.size(), {{"payload", ""}, {"user", "cy"}, {"after", children[0].after}})}};
  const std::string body = one_request.dump();
  const auto report = [&](const char* what, const std::function<void()>& work) {
    const auto with_what_follows = [&] {
      work();
      std::this_thread::sleep_for(10s);  // the server writes the dependencies after it has answered
    };
    at_most(what, longest_wait_during(served, with_what_follows), 100);
  };
  report("another's longest wait, with nothing else to do: ms", [] {});
  report("  during the submit", [&] { queue.submit(children); });
  report("  the cancel", [&] { link.post("/v1/cancel", {{"batch", "b"}}); });
  report("  the retry", [&] { link.post("/v1/retry", {{"batch", "b"}, {"cancelled", true}}); });
  report("  their failing, after a cancel of one that they await", [&] {
    queue.cancel(children[0].after[0]);
    while (link.get("/v1/status")["total"]["failed"] != children.size()) std::this_thread::sleep_for(100ms);
  });
  link.post("/v1/retry", {{"ids", {children[0].after[0]}}});
  report("  the submit as one request of 4 MB", [&] { link.send("POST", "/v1/jobs", {}, body); });
}

double dispatch_beside_loops(std::size_t loops) {
  const Served served;
  Queue queue{served.address()};
  const std::string why = "/v1/jobs/" + std::to_string(queue.submit(jobs_of(19'001, 0, 1)).back()) + "/why";
  std::atomic<bool> is_over = false;
  double rate = 0;
  in_parallel(loops + 1, [&](std::size_t thread) {
    client::Link link{served.address()};
    while (thread > 0 && !is_over) link.get(why);
    if (thread > 0) return;
    int jobs = 0;
    const auto end = std::chrono::steady_clock::now() + 2s;
    const double seconds = seconds_of([&] {
      for (; std::chrono::steady_clock::now() < end; ++jobs) queue.complete(queue.lease({}));
    });
    rate = jobs / seconds;
    is_over = true;
  });
  return rate;
}

}  // namespace

void bench_neighbours() {
  heading("1,000 jobs that each come after 1,000, in a folder");
  beside_dependencies(Served{});
  heading("The same in PostgreSQL");
  const test::Postgres postgres{{.settings = {}}};
  beside_dependencies(Served{postgres.url(), {}});

  heading("One job a request, beside loops that ask why of a job with 19,000 ahead");
  const std::vector<double> rates = compare({{"alone", [] { return dispatch_beside_loops(0); }},
                                             {"beside eight", [] { return dispatch_beside_loops(8); }}},
                                            3);
  at_least("beside them, over alone", rates[1] / rates[0], 0.5);
}

}  // namespace fairfeed::bench

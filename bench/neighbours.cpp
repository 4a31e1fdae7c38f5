// What one caller's heavy requests cost the others on the same server.
#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "client/link.h"
#include "harness.h"
#include "served.h"
#include "store/postgres/driver.h"
#include "store/sqlite/driver.h"
#include "support/postgres.h"

namespace fairfeed::bench {
namespace {

using namespace std::chrono_literals;
using client::Json;

// Returns the longest time in milliseconds that `call` takes, when it is repeated until `work` is done.
double longest_call_during(const std::shared_future<void>& work, const std::function<void()>& call) {
  double longest = 0;
  while (work.wait_for(5ms) != std::future_status::ready)
    longest = std::max(longest, 1'000 * seconds_of(call));
  return longest;
}

// `bare` is a database on the same disk, or the queue's own PostgreSQL. Its commits of one row show how much
// of a wait is not the server's.
void beside_dependencies(const Served& served, store::Database bare) {
  bare.execute("CREATE TABLE probe (n integer)");
  Queue other{served.address()};
  client::Link link{served.address()};
  Queue queue{served.address()};
  const std::vector<Queue::Job> children(
      1'000, {.payload = "", .user = "ann", .batch = "b", .after = queue.submit(jobs_of(1'000, 0, 1))});
  const Json one_request{
      {"jobs",
       std::vector<Json>(children.size(), {{"payload", ""}, {"user", "cy"}, {"after", children[0].after}})}};
  const std::string body = one_request.dump();
  const auto report = [&](const char* what, const std::function<void()>& work) {
    const std::shared_future<void> working = std::async(std::launch::async, [&] {
      work();
      std::this_thread::sleep_for(10s);  // the server writes the dependencies after it has answered
    });
    std::future<double> bare_commit = std::async(std::launch::async, [&] {
      return longest_call_during(working, [&] { bare.execute("INSERT INTO probe VALUES (1)"); });
    });
    at_most(what, longest_call_during(working, [&] { other.submit({.payload = "", .user = "other"}); }), 100);
    figure("    a bare commit's longest", bare_commit.get());
    working.get();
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
  const test::Scratch folder;
  store::Database file = store::sqlite::connect(folder.path() / "bare.db", store::sqlite::Access::read_write);
  file.execute("PRAGMA journal_mode = WAL");
  beside_dependencies(Served{}, std::move(file));
  heading("The same in PostgreSQL");
  const test::Postgres postgres{{.settings = {}}};
  beside_dependencies(Served{postgres.url(), {}}, store::postgres::connect(postgres.url()));

  heading("One job a request, beside loops that ask why of a job with 19,000 ahead");
  const std::vector<double> rates = compare({{"alone", [] { return dispatch_beside_loops(0); }},
                                             {"beside eight", [] { return dispatch_beside_loops(8); }}},
                                            3);
  at_least("beside them, over alone", rates[1] / rates[0], 0.5);
}

}  // namespace fairfeed::bench

// A Node worker on PostgreSQL, beside the queues that a Node team would choose from. node/rate.js has the
// workers.
#include <stdexcept>

#include "harness.h"
#include "served.h"
#include "support/network.h"
#include "support/postgres.h"

namespace fairfeed::bench {
namespace {

double node_rate(const std::string& queue, const std::string& url, int jobs, const std::string& token = "") {
  const test::Scratch folder;
  Child{{"sh", "-c",
         R"(FAIRFEED_TOKEN=$6 "$1/conda-bench/bin/node" "$2/bench/node/rate.js" $3 "$4" $5 >"$7")", "sh",
         FAIRFEED_BUILD, FAIRFEED_SOURCE, queue, url, std::to_string(jobs), token, folder.path() / "rate"}}
      .wait();
  return std::stod(folder.read("rate"));
}

double bullmq_rate(int jobs) {
  const test::Scratch folder;
  const std::string port = std::to_string(test::free_port());
  const test::Process redis{[&] {
    test::become({"/usr/bin/redis-server", "--bind", "127.0.0.1", "--port", port, "--dir", folder.path(),
                  "--save", "", "--appendonly", "yes", "--appendfsync", "always"},
                 folder.path() / "log");
  }};
  if (!test::eventually([&] { return folder.read("log").find("Ready to accept") != std::string::npos; }))
    throw std::runtime_error(folder.read("log"));
  return node_rate("bullmq", "redis://127.0.0.1:" + port, jobs);
}

}  // namespace

void bench_node() {
  heading("A Node worker, with 1,000 users and every write synced: three rounds");
  test::Postgres postgres{{.settings = {"shared_buffers=2GB", "max_wal_size=4GB"}}};
  const auto emptied = [&] {
    postgres.sql("DROP SCHEMA IF EXISTS fairfeed, graphile_worker, pgboss CASCADE; CHECKPOINT");
    return postgres.url();
  };
  const auto ours = [&](const char* way, int jobs) {
    const Served served{emptied(), {}};
    return node_rate(way, served.address().server, jobs, served.address().token);
  };
  const std::vector<double> rates =
      compare({{"fairfeed, batches of 500", [&] { return ours("fairfeed-batches", 200'000); }},
               {"Graphile Worker, with a local queue of 500 and batching",
                [&] { return node_rate("graphile-batches", emptied(), 100'000); }},
               {"pg-boss, batches of 500", [&] { return node_rate("pg-boss", emptied(), 50'000); }},
               {"BullMQ on Redis, 300 at once", [&] { return bullmq_rate(30'000); }},
               {"fairfeed, one job a request, 24 at once", [&] { return ours("fairfeed-singly", 30'000); }},
               {"Graphile Worker, unbatched, 24 at once",
                [&] { return node_rate("graphile-singly", emptied(), 10'000); }}},
              3);
  at_least("batches, over Graphile Worker", rates[0] / rates[1], 3);
  at_least("  over pg-boss", rates[0] / rates[2], 5);
  at_least("  over BullMQ", rates[0] / rates[3], 10);
  at_least("one job a request, over Graphile Worker", rates[4] / rates[5], 4);
}

}  // namespace fairfeed::bench

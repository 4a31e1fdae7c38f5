// A queue in PostgreSQL: beside SKIP LOCKED, through failures, and for ten minutes.
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include <fmt/core.h>

#include "client/link.h"
#include "goals.h"
#include "harness.h"
#include "peers.h"
#include "served.h"
#include "store/postgres/driver.h"
#include "support/fleet.h"

namespace fairfeed::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t weighted_users = 1'000;
constexpr std::size_t full_batch = 1'000;
constexpr std::size_t takers = 8;

// Commits are synced, as they are by default.
test::Postgres::Options durable() { return {.settings = {"shared_buffers=2GB", "max_wal_size=4GB"}}; }

std::string emptied(test::Postgres& postgres) {
  postgres.sql("DROP SCHEMA IF EXISTS fairfeed CASCADE; CHECKPOINT");
  return postgres.url();
}

/// A new queue, whose users have shares of 1 to 10.
class Weighted {
 public:
  explicit Weighted(test::Postgres& postgres, const std::vector<std::string>& flags = {})
      : served_(emptied(postgres), flags) {
    client::Link link{address()};
    for (std::size_t user = 0; user < weighted_users; ++user)
      link.post("/v1/share", {{"user", fmt::format("u{}", user)}, {"share", share_of(user)}});
  }

  [[nodiscard]] const Queue::Address& address() const { return served_.address(); }
  [[nodiscard]] const Served& served() const { return served_; }

  /// For each user in proportion to their share, so that none runs out before the others.
  void fill(std::size_t jobs) const {
    const std::size_t for_a_share = (jobs + 5'499) / 5'500;
    in_parallel(2, [&](std::size_t half) {
      Queue queue{address()};
      std::vector<Queue::Job> part;
      for (std::size_t user = half; user < weighted_users; user += 2) {
        for (std::size_t left = for_a_share * share_of(user); left > 0; --left) {
          part.push_back({.payload = "true", .user = fmt::format("u{}", user)});
          if (part.size() == full_batch) queue.submit(std::exchange(part, {}));
        }
      }
      queue.submit(part);
    });
  }

  [[nodiscard]] double rate(std::size_t jobs, std::size_t batch = full_batch) const {
    std::atomic<std::size_t> asked = 0;
    std::atomic<std::size_t> done = 0;
    const double seconds = seconds_of([&] {
      in_parallel(takers, [&](std::size_t /*taker*/) {
        Queue queue{address()};
        while ((asked += batch) <= jobs) {
          const std::vector<Queue::Lease> leases = queue.lease({.max = batch, .wait = 0s});
          done += leases.size() - queue.complete(leases).size();
        }
      });
    });
    return static_cast<double>(done) / seconds;
  }

 private:
  static std::size_t share_of(std::size_t user) { return 1 + user % 10; }

  Served served_;
};

double fresh_rate(test::Postgres& postgres, std::size_t jobs, std::size_t batch,
                  bool under_a_long_transaction = false) {
  const Weighted queue{postgres};
  store::Database other = store::postgres::connect(postgres.url());
  if (under_a_long_transaction)
    other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()");
  queue.fill(jobs);
  return queue.rate(jobs, batch);
}

void beside_skip_locked(test::Postgres& postgres) {
  heading("A queue in PostgreSQL with 1,000 weighted users, over HTTP: eight clients, three rounds");
  const std::vector<double> rates = compare(
      {{"SKIP LOCKED, one row a statement",
        [&] {
          return skip_locked_rate(postgres.url(), 20'000, {takers, 1});
        }},
       {"SKIP LOCKED, 1,000 rows a statement, two clients",
        [&] {
          return skip_locked_rate(postgres.url(), 300'000, {2, 1'000});
        }},
       {"fairfeed, 1,000 jobs a request", [&] { return fresh_rate(postgres, 300'000, full_batch); }},
       {"  while another's transaction is open",
        [&] { return fresh_rate(postgres, 300'000, full_batch, true); }},
       {"fairfeed, one job a request", [&] { return fresh_rate(postgres, 20'000, 1); }},
       {"  while another's transaction is open", [&] { return fresh_rate(postgres, 20'000, 1, true); }}},
      3);
  add_goal({"PostgreSQL, 1,000 users", rates[2], Rival{"SKIP LOCKED", rates[0], 25},
            Rival{"batched", rates[1], 0.7}});
  figure("one at a time, over the plain queue", rates[4] / rates[0]);
  at_least("with the long transaction, over without: batches", rates[3] / rates[2], 0.5);
  at_least("  one at a time", rates[5] / rates[4], 0.5);
}

void from_commit_to_start(test::Postgres& postgres) {
  const Weighted queue{postgres};
  const Served standby{postgres.url(), {}};
  store::Database application = store::postgres::connect(postgres.url());
  const auto submit = [&](const std::string& user) {
    application("SELECT fairfeed.submit('true', user_name => $1)").with(user).number();
  };
  at_most("fairfeed.submit to start, at the leader: p99, ms", p99_to_start(queue.address(), 1'000, submit),
          20);
  at_most("  at a standby", p99_to_start(standby.address(), 1'000, submit), 20);
  at_most("  through the database", p99_to_start({.queue = postgres.url()}, 1'000, submit), 20);
}

void with_many_workers(test::Postgres& postgres) {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);

  const Weighted queue{postgres};
  client::Link admin{queue.address()};
  admin.post("/v1/pause", client::Json::object());
  queue.fill(200'000);
  std::vector<int> taken(2'000);
  std::atomic<bool> is_over = false;
  auto working = std::async(std::launch::async, [&] {
    in_parallel(taken.size(), [&](std::size_t worker) {
      Queue own{queue.address()};
      for (; !is_over; ++taken[worker])
        own.complete(own.lease({.worker = std::to_string(worker), .wait = 60s}));
    });
  });
  const bool all_came = test::eventually([&] {
    return admin.get("/v1/status", {{"limit", "0"}})["workers"]["count"] == taken.size();
  });
  const double seconds = seconds_of([&] {
    admin.post("/v1/resume", client::Json::object());
    std::this_thread::sleep_for(10s);
    is_over = true;
    working.get();
  });
  if (!all_came) throw std::runtime_error("some workers could not connect");
  figure("2,000 workers, one job a request: jobs/s",
         admin.get("/v1/status")["total"]["done"].get<double>() / seconds);
  figure("  the fewest that one worker got", std::ranges::min(taken));
  figure("  the most", std::ranges::max(taken));
  figure("  the server, resident: MB", queue.served().megabytes());
}

double megabytes_in(test::Postgres& postgres) {
  return std::stod(
      postgres.sql("SELECT sum(pg_total_relation_size(oid)) / 1e6 FROM pg_class WHERE relnamespace = "
                   "'fairfeed'::regnamespace AND relkind = 'r'"));
}

/// In a database of its own, so that two can take turns.
class Backlogged {
 public:
  explicit Backlogged(std::size_t jobs) { queue_.fill(jobs - taken); }

  double rate() {
    queue_.fill(taken);
    postgres_.sql("VACUUM ANALYZE; CHECKPOINT");
    return queue_.rate(taken);
  }

  [[nodiscard]] double megabytes() const { return queue_.served().megabytes(); }

 private:
  static constexpr std::size_t taken = 550'000;

  test::Postgres postgres_{durable()};
  Weighted queue_{postgres_};
};

void with_backlogs() {
  heading("A queue in PostgreSQL with a large backlog of 1,000 weighted users, five rounds");
  Backlogged small{1'000'000};
  Backlogged large{10'000'000};
  const std::vector<double> rates = compare({{"a million queued", [&] { return small.rate(); }},
                                             {"ten million queued", [&] { return large.rate(); }}},
                                            5);
  at_least("the rate at ten million, over that at one", rates[1] / rates[0], 0.8);
  figure("the server, resident, with one million: MB", small.megabytes());
  figure("  with ten million", large.megabytes());
}

}  // namespace

void bench_skip_locked() {
  test::Postgres postgres{durable()};
  beside_skip_locked(postgres);
}

void bench_postgres() {
  heading("The same queue: its delay, and many workers");
  test::Postgres postgres{durable()};
  from_commit_to_start(postgres);
  with_many_workers(postgres);
}

void bench_failover() {
  heading(
      "Three servers and three workers: seconds until every worker is taking jobs again, the worst of three");
  const test::Scratch folder;
  test::Fleet fleet{folder, "node.users = { order = \"fair_share\", by = \"user\" }", "true", durable()};
  fleet.postgres().sql(
      "SELECT count(fairfeed.submit('', user_name => 'u' || i % 1000)) FROM generate_series(1, 200000) AS i");
  using enum test::Mishap;
  for (const auto& [mishap, name] : {std::pair{kill_leader, "kill -9 of the leader"},
                                     {freeze_leader, "SIGSTOP of the leader"},
                                     {cut_off_leader, "the leader's link is cut"},
                                     {restart_database, "a restart of the database, included"},
                                     {crash_database, "a crash of the database, its recovery included"}}) {
    double worst = 0;
    for (int round = 0; round < 3 && fleet.can_suffer(mishap); ++round) {
      fleet.await_work(500);
      worst = std::max(worst, seconds_of([&, &kind = mishap] { fleet.suffer(kind); }));
    }
    if (fleet.can_suffer(mishap)) at_most(name, worst, 5);
  }
}

// Each round puts in as many jobs as it takes out, so the tables should reach a size and keep it.
void bench_endurance() {
  with_backlogs();
  heading("Ten minutes with a million queued, and jobs kept for ten seconds");
  test::Postgres postgres{durable()};
  const Weighted queue{postgres, {"--keep=10s"}};
  queue.fill(1'000'000);
  std::vector<double> rates;
  std::vector<double> sizes;
  const auto start = os::Clock::now();
  for (int minute = 1; minute <= 10; ++minute) {
    int jobs = 0;
    const double seconds = seconds_of([&] {
      for (; os::Clock::now() < start + minute * 1min; jobs += 110'000) {
        queue.fill(110'000);
        static_cast<void>(queue.rate(110'000));
      }
    });
    figure(fmt::format("minute {}, {:.0f} MB: jobs/s in, out and deleted", minute,
                       sizes.emplace_back(megabytes_in(postgres))),
           rates.emplace_back(jobs / seconds));
  }
  at_least("the last three minutes' rate, over the first three's",
           (rates[7] + rates[8] + rates[9]) / (rates[0] + rates[1] + rates[2]), 0.8);
  at_most("the tables at ten minutes, over those at five", sizes[9] / sizes[4], 1.2);
}

}  // namespace fairfeed::bench

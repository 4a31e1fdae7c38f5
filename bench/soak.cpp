// Each store under a steady load and random kills: no job may be lost, and nothing may grow.
#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <future>
#include <random>
#include <thread>

#include <fmt/core.h>

#include "client/link.h"
#include "harness.h"
#include "long_jobs.h"
#include "served.h"
#include "support/postgres.h"

namespace fairfeed::bench {
namespace {

using namespace std::chrono_literals;

constexpr int soak_minutes = 20;
constexpr std::int64_t jobs_a_second = 1'000;
constexpr std::int64_t jobs_at_once = 100;

// A server that has just started has had no time to leak, and PostgreSQL no time to vacuum. So from here to
// there only workers are killed.
constexpr int spared_from = 5;
constexpr int spared_until = 15;

struct Reading {
  double resident = 0;
  double descriptors = 0;
  double disk = 0;
  std::int64_t unfinished = 0;
};

// A job's payload is its number. One in fifty needs a `fairfeed work`, which notes it in a file and in its
// log; one of those takes from the slots or the database, and one over HTTP. A thread here takes the rest.
class Soak {
 public:
  explicit Soak(test::Postgres* postgres)
      : postgres_(postgres),
        queue_(postgres != nullptr ? postgres->url() : (folder_.path() / "queue").string()) {
    folder_.write("token", served_.address().token);
    for (const std::size_t worker : {0U, 1U}) start_worker(worker);
    client::Link admin{served_.address()};
    test::eventually([&] { return admin.get("/v1/status")["workers"]["count"] == 4; });
  }

  void run() {
    auto submitting = std::async(std::launch::async, [&] { submit(); });
    auto taking = std::async(std::launch::async, [&] { take(); });
    try {
      for (int minute = 0; minute < soak_minutes; ++minute) harass_in(minute);
      is_submitting_ = false;
      submitting.get();
      seconds_to_drain_ = seconds_of([&] { drain(); });
    } catch (...) {
      is_submitting_ = is_taking_ = false;
      throw;
    }
    is_taking_ = false;
    taking.get();
  }

  void report() {
    heading(fmt::format("{}: {} kills of the server, {} of workers and {} of the database",
                        postgres_ != nullptr ? "PostgreSQL" : "SQLite", kills_[0], kills_[1], kills_[2]));
    std::vector<std::vector<std::string>> rows{
        {"minute", "resident MB", "descriptors", "disk MB", "unfinished jobs"}};
    for (const auto& [resident, descriptors, disk, unfinished] : readings_) {
      rows.push_back({std::to_string(rows.size()), fmt::format("{:.1f}", resident),
                      fmt::format("{}", descriptors), fmt::format("{:.1f}", disk),
                      std::to_string(unfinished)});
    }
    print_table(rows, 0);
    const auto growth = [&](double Reading::*part) {
      const auto most = [&](std::size_t first) {
        return std::ranges::max(std::span{readings_}.subspan(first, 3), {}, part).*part;
      };
      return most(spared_until - 3) / most(spared_from + 2);
    };
    at_most("minutes 13 to 15 over 8 to 10: memory", growth(&Reading::resident), 1.1);
    at_most("  descriptors", growth(&Reading::descriptors), 1.1);
    at_most("  disk", growth(&Reading::disk), 1.1);
    at_most("seconds from the last submit until every job is done", seconds_to_drain_, 60);
    account();
  }

 private:
  [[nodiscard]] std::string policy_file() const {
    folder_.write("policy.toml", LongJobs::policy());
    return folder_.path() / "policy.toml";
  }

  void start_worker(std::size_t index) {
    std::vector<std::string> command{FAIRFEED_PROGRAM, "work",          "-j2",
                                     "--lease=5s",     "--has=shell=2", "--exec=tee -a ran"};
    command.push_back(index == 0 ? "--queue=" + queue_ : "--server=" + served_.address().server);
    if (index == 1) command.emplace_back("--token-file=token");
    workers_.at(index).emplace([&] {
      std::filesystem::current_path(folder_.path());
      ::setenv("TMPDIR", folder_.path().c_str(), 1);  // NOLINT(concurrency-mt-unsafe): one thread
      test::become(command, "workers.log");
    });
  }

  template <class Ask>
  void persist(const std::atomic<bool>& wanted, Ask ask) {
    for (; wanted; std::this_thread::sleep_for(100ms)) {
      try {
        return ask();
      } catch (const QueueError& error) {
        if (error.is_refusal()) throw;
      }
    }
  }

  void submit() {
    Queue queue{served_.address()};
    for (; is_submitting_; acknowledged_ += jobs_at_once) {
      std::this_thread::sleep_until(start_ + acknowledged_ * 1'000ms / jobs_a_second);
      std::vector<Queue::Job> jobs;
      for (std::int64_t job = acknowledged_; job < acknowledged_ + jobs_at_once; ++job) {
        jobs.push_back({.payload = fmt::format("{}\n", job),
                        .user = fmt::format("u{}", job % 997),
                        .key = std::to_string(job),
                        .need = job % 50 == 0 ? Resources{{"shell", 1}} : Resources{}});
      }
      if (acknowledged_ % jobs_a_second == 0)
        std::ranges::move(long_jobs_.jobs_at(acknowledged_ / jobs_a_second), std::back_inserter(jobs));
      persist(is_taking_, [&] { queue.submit(jobs); });
    }
  }

  void take() {
    Queue queue{served_.address()};
    while (is_taking_) {
      std::vector<Queue::Lease> leases;
      persist(is_taking_, [&] { leases = queue.lease({.max = 200, .wait = 1s, .lease = 5s}); });
      for (const Queue::Lease& lease : leases) taken_.push_back(std::stoll(lease.payload));
      persist(is_taking_, [&] { queue.complete(leases); });
    }
  }

  void check_server() {
    if (!served_.is_running()) throw std::runtime_error("the server ended though nobody killed it");
  }

  void harass_in(int minute) {
    const bool is_spared = minute >= spared_from && minute < spared_until;
    while (std::chrono::steady_clock::now() < start_ + (minute + 1) * 1min) {
      std::this_thread::sleep_for(random_() % 8'000 * 1ms);
      check_server();
      const std::uint64_t dice = random_() % 6;
      if (dice == 0 && postgres_ != nullptr && !is_spared) {
        postgres_->stop(SIGQUIT);
        postgres_->start();
        ++kills_[2];
      } else if (dice >= 3 && !is_spared) {
        served_.start();
        ++kills_[0];
      } else {
        const std::uint64_t worker = random_() % 4;
        worker < 2 ? start_worker(worker) : long_jobs_.replace_worker(worker == 3);
        ++kills_[1];
      }
    }
    std::this_thread::sleep_for(4s);
    readings_.push_back({served_.megabytes(), static_cast<double>(served_.descriptors()),
                         bytes_stored() / 1e6, count_unfinished()});
  }

  double bytes_stored() {
    if (postgres_ != nullptr) return std::stod(postgres_->sql("SELECT pg_database_size('jobs')"));
    Child{std::vector<std::string>{"sh", "-c", R"(du -sB1 "$0" >"$0.du" 2>/dev/null; :)", queue_}}.wait();
    return std::stod(folder_.read("queue.du"));
  }

  std::int64_t count_unfinished() {
    client::Link admin{served_.address()};
    persist(is_taking_, [&] {
      check_server();
      total_ = admin.get("/v1/status").at("total");
    });
    return total_.at("queued").get<std::int64_t>() + total_.at("running").get<std::int64_t>();
  }

  // This waits out a backlog that is shrinking, so that a slow machine is not mistaken for a lost job.
  void drain() {
    long_jobs_.end_schedule();
    for (std::int64_t left = count_unfinished(); left > 0;) {
      const std::int64_t before = left;
      if (!test::eventually([&] { return (left = count_unfinished()) < before; }))
        throw std::runtime_error("the queue has stalled: " + total_.dump());
    }
  }

  void account() {
    for (const std::string& line : test::lines_of(folder_.read("ran"))) taken_.push_back(std::stoll(line));
    std::ranges::sort(taken_);
    const auto distinct = std::unique(taken_.begin(), taken_.end()) - taken_.begin();
    const std::int64_t done = total_.at("done").get<std::int64_t>() - long_jobs_.account();
    fmt::print("  {} jobs were acknowledged; {} ran, with {} repeats; {} are done\n", acknowledged_, distinct,
               std::ssize(taken_) - distinct, done);
    if (distinct != acknowledged_ || done != acknowledged_)
      throw std::runtime_error("a job was lost, or has two results: " + total_.dump());
  }

  test::Scratch folder_;
  test::Postgres* postgres_;
  std::string queue_;
  Served served_{queue_, {"--keep=1m", "--run-others", "--policy=" + policy_file()}};
  LongJobs long_jobs_{served_.address()};
  std::array<std::optional<test::Process>, 2> workers_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::mt19937_64 random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same each time
  std::atomic<bool> is_submitting_ = true;
  std::atomic<bool> is_taking_ = true;
  std::int64_t acknowledged_ = 0;
  std::vector<std::int64_t> taken_;
  client::Json total_;
  double seconds_to_drain_ = 0;
  std::array<int, 3> kills_{};
  std::vector<Reading> readings_;
};

void soak_in(test::Postgres* postgres) {
  Soak soak{postgres};
  soak.run();
  soak.report();
  static_cast<void>(std::fflush(stdout));
}

}  // namespace

void soak() {
  heading(fmt::format("Both stores at once for {} minutes, with {} jobs a second that are kept for a minute",
                      soak_minutes, jobs_a_second));
  Child in_sqlite{[] { soak_in(nullptr); }};
  test::Postgres postgres{{.settings = {"shared_buffers=256MB"}}};
  soak_in(&postgres);
  in_sqlite.wait();
}

}  // namespace fairfeed::bench

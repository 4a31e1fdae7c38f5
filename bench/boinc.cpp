// fairfeed-boinc beside BOINC's feeder_user, if BOINC_BUILD names a built tree of master, on one database.
#include <algorithm>
#include <cmath>
#include <csignal>
#include <thread>

#include "goals.h"
#include "harness.h"
#include "site/hosts.h"
#include "site/scheduler.h"
#include "support/scratch.h"
#include "text/numbers.h"

namespace fairfeed::bench {
namespace {

using namespace std::chrono_literals;

constexpr int batches = 1'000;
constexpr int jobs_in_a_batch = 1'000;
constexpr int idle_user = 5'000;

struct Flow {
  double jobs_per_second = 0;
  double reads_per_job = 0;
  double empty_percent = 0;
};

class Bench {
 public:
  explicit Bench(const std::optional<std::filesystem::path>& tree)
      : has_stock_(tree && exists(*tree / "sched/feeder_user")),
        site_(scratch_.path(), {.boinc = tree, .server = {.cache_megabytes = 2'048}}) {
    for (int user = 1; user <= batches; ++user) site_.add_user(user, 1);
    site_.add_user(idle_user, 1);
    for (int batch = 0; batch < batches; ++batch) site_.submit({.user = 1, .jobs = jobs_in_a_batch});
    site_.sql("analyze table result, workunit, batch");
  }

  void run(int users) {
    heading(fmt::format("BOINC: a million unsent jobs of {} submitters, and 100 slots", users));
    site_.sql(fmt::format("update batch set user_id = 1 + id % {} where id <= {}", users, batches));

    reset();
    site_.start_feeder({"--priority_order"}).send(SIGKILL);
    const double ceiling = flow({.time = 10s, .refill = true}).jobs_per_second;
    show("the hosts, on an array that is never empty", ceiling, "jobs/s");

    reset();
    show("fairfeed-boinc is feeding after", seconds_of([&] { site_.start_feeder(); }), "s");
    show("  and has read the backlog, a further", seconds_of([&] { await_survey(); }), "s");
    const Flow ours = flow({.time = 10s});
    show("fairfeed-boinc, hosts taking all they can", ours.jobs_per_second, "jobs/s");
    at_least("  of the array that is never empty", ours.jobs_per_second / ceiling, 0.9);
    at_most("  index and row reads for each job", ours.reads_per_job, 20);

    reset();
    site_.start_feeder();
    await_survey();
    const Flow steady = flow({.time = 15s, .per_second = 200});
    at_most("at 200 requests a second: % that find it empty", steady.empty_percent, 0);
    at_most("  index and row reads for each job", steady.reads_per_job, 20);
    at_most("an idle user's new job: seconds, the worst of 9", slowest_newcomer(9, 200), 1);
    at_most("  the same, with no host asking", slowest_newcomer(9, 0), 1);
    idle();
    const auto peer =
        has_stock_ ? std::optional{Rival{"feeder_user", stock(users, ours), 100}} : std::nullopt;
    if (users == batches)
      add_goal({"BOINC, 1,000 submitters", ours.jobs_per_second, peer, Rival{"full array", ceiling, 0.9}});
  }

  [[nodiscard]] bool has_stock() const { return has_stock_; }

 private:
  static void show(std::string_view what, double value, std::string_view unit) {
    const std::string number =
        value < 100 ? fmt::format("{:.2f}", value) : text::format_count(std::llround(value));
    fmt::print("  {:<52}{:>9} {}\n", what, number, unit);
    static_cast<void>(std::fflush(stdout));
  }

  void reset() {
    site_.kill_feeder();
    for (const std::int64_t id : site_.numbers("select id from information_schema.processlist where id <> "
                                               "connection_id() and command = 'Query'")) {
      site_.sql(fmt::format("kill {}", id));
    }
    site_.sql("update result force index (ind_res_st) set server_state = 2 where server_state = 4");
    site_.sql(fmt::format("delete from result where id > {}", batches * jobs_in_a_batch));
    test::eventually([&] { return status("Innodb_history_list_length") == 0; });
    std::filesystem::remove(site_.folder() / "feeder.log");
  }

  // On a slow machine the feeder starts to feed before it has read every job. Idle, it reads 1,200 a second.
  void await_survey() {
    const bool is_idle = test::eventually([&] {
      const double before = status("Handler_read%");
      std::this_thread::sleep_for(200ms);
      return status("Handler_read%") - before < 3'000;
    });
    if (!is_idle) throw std::runtime_error("the feeder never stopped reading");
  }

  double status(std::string_view names) {
    double sum = 0;
    const boinc::Rows rows = site_.sql(fmt::format("show global status like '{}'", names));
    for (const boinc::Rows::Row& row : rows.all()) sum += row.real(1U);
    return sum;
  }

  // The hosts' own read, of the row that they mark, is left out.
  Flow flow(const test::Demand& demand) {
    test::Hosts hosts{site_, demand};
    const double before = status("Handler_read%");
    const test::Takings& takings = hosts.wait();
    const auto sent = static_cast<double>(takings.sent);
    return {sent / demand.time.count(), (status("Handler_read%") - before - sent) / std::max(sent, 1.0),
            100.0 * static_cast<double>(takings.found_nothing) / static_cast<double>(takings.requests)};
  }

  // From the job's commit until it is in a slot, or has been sent from one. It gives up after 30 s.
  double slowest_newcomer(int times, double requests_per_second) {
    std::optional<test::Hosts> hosts;
    if (requests_per_second > 0) hosts.emplace(site_, test::Demand{.per_second = requests_per_second});
    const test::Slots slots{site_};
    double slowest = 0;
    for (int time = 0; time < times; ++time) {
      std::this_thread::sleep_for(310ms);
      const std::int64_t user = idle_user + (times == 1 ? 0 : ++newcomers_);
      const std::int64_t batch = site_.submit({.user = user});
      const std::string sent =
          fmt::format("select count(*) from result where batch = {} and server_state = 4", batch);
      slowest = std::max(slowest, seconds_of([&] {
                           for (int polls = 0;
                                polls < 6'000 &&
                                std::ranges::count(slots.present(), batch, &test::Slot::batch) == 0 &&
                                site_.number(sent) == 0;
                                ++polls) {
                             std::this_thread::sleep_for(5ms);
                           }
                         }));
    }
    return slowest;
  }

  void idle() {
    const double queries = status("Questions");
    const double reads = status("Handler_read%");
    std::this_thread::sleep_for(10s);
    show("idle", (status("Questions") - queries - 2) / 10, "queries/s");
    show("idle", (status("Handler_read%") - reads) / 10, "reads/s");
    const std::string state = test::contents_of(fmt::format("/proc/{}/status", site_.feeder().pid()));
    show("its peak memory, with the segment", std::stod(state.substr(state.find("VmHWM:") + 6)) * 1'024 / 1e6,
         "MB");
  }

  double stock(int users, const Flow& ours) {
    std::vector<std::string> flags{"--user", std::to_string(idle_user)};
    for (int user = 1; user <= users; ++user) flags.insert(flags.end(), {"--user", std::to_string(user)});
    reset();
    site_.start_feeder(flags, "feeder_user", test::Site::Until::made);
    const Flow theirs = flow({.time = 30s});
    show("feeder_user, hosts taking all they can", theirs.jobs_per_second, "jobs/s");
    show("  index and row reads for each job", theirs.reads_per_job, "");
    show("  at 200 requests a second, find it empty", flow({.time = 10s, .per_second = 200}).empty_percent,
         "%");
    show("  an idle user's new job (given up at 30)", slowest_newcomer(1, 200), "s");
    at_least("fairfeed-boinc's jobs a second over feeder_user's",
             ours.jobs_per_second / std::max(theirs.jobs_per_second, 1.0 / 30), 100);
    return std::max(theirs.jobs_per_second, 1.0 / 30);
  }

  bool has_stock_;
  test::Scratch scratch_;
  test::Site site_;
  int newcomers_ = 0;
};

void bench_with(std::initializer_list<int> submitters) {
  Bench bench{test::boinc_build()};
  if (!bench.has_stock())
    heading("BOINC_BUILD does not name a tree with sched/feeder_user, so that is left out");
  for (const int users : submitters) bench.run(users);
}

}  // namespace

void bench_boinc() { bench_with({2, 100}); }
void bench_boinc_crowd() { bench_with({batches}); }

}  // namespace fairfeed::bench

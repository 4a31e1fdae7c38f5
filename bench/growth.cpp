// How the time of each of a queue's larger operations grows with ten times the jobs, users and handlers.
#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>

#include "client/link.h"
#include "harness.h"
#include "served.h"

namespace fairfeed::bench {
namespace {

using Timings = std::vector<std::pair<std::string, double>>;

// One queue with this many jobs, a user for each hundred of them, and a handler for each twenty.
class Scenario {
 public:
  explicit Scenario(std::size_t jobs) : jobs_(jobs_of(jobs, 0, jobs / 100)), users_(jobs / 100) {
    for (std::size_t number = 0; number < jobs / 20; ++number)
      handlers_.push_back(fmt::format("h{}", number));
    for (std::size_t index = 0; index < jobs; ++index) {
      jobs_[index].batch = "all";
      jobs_[index].handler = handlers_[index / 20];
    }
  }

  Timings run() {
    time("submit, with handlers", [&] { queue_.submit(jobs_); });
    shell(
        "submit an array, after that batch",
        fmt::format("fairfeed submit --array 1-{}%8 --batch array --after-batch all -- true", jobs_.size()));
    time("add a token and a schedule for each user", [&] { add_schedules(); });
    shell("ps", "fairfeed ps");
    shell("squeue", R"(fairfeed slurm-commands "$1/slurm" && "$1/slurm/squeue")");
    time("lease and complete, by handler", [&] { work(); });
    shell("cancel the array", "fairfeed cancel --batch array");
    shell("usage", "fairfeed usage");
    shell("events", "fairfeed events");
    shell("sacct", R"("$1/slurm/sacct" --allusers)");
    shell("delete", "fairfeed delete --batch all");
    return timings_;
  }

 private:
  void time(const std::string& name, const std::function<void()>& step) {
    timings_.emplace_back(name, seconds_of(step));
  }

  void shell(const std::string& name, const std::string& script) {
    const std::string setting = R"(PATH=$0:$PATH; export FAIRFEED_QUEUE=$1/queue; exec >/dev/null 2>&1; )";
    time(name, [&] { Child{{"sh", "-ec", setting + script, FAIRFEED_BUILD, folder_.path()}}.wait(); });
  }

  void add_schedules() const {
    client::Link admin{served_.address()};
    for (std::size_t user = 0; user < users_; ++user) {
      Queue::Address address = served_.address();
      address.token =
          admin.post("/v1/tokens", {{"role", "user"}, {"user", fmt::format("u{}", user)}}).at("token");
      client::Link{address}.post("/v1/schedules",
                                 {{"name", "leap"}, {"cron", "0 0 29 2 *"}, {"job", {{"payload", ""}}}});
    }
  }

  void work() {
    for (std::size_t left = jobs_.size(); left > 0;) {
      const std::vector<Queue::Lease> leases = queue_.lease({.max = 1'000, .handlers = handlers_});
      if (leases.empty()) throw std::runtime_error("the worker got no job");
      queue_.complete(leases);
      left -= leases.size();
    }
  }

  test::Scratch folder_;
  Served served_{folder_.path() / "queue", {}};
  Queue queue_{Queue::Address{.queue = folder_.path() / "queue"}};
  std::vector<Queue::Job> jobs_;
  std::size_t users_;
  std::vector<std::string> handlers_;
  Timings timings_;
};

}  // namespace

void bench_growth() {
  heading("The time for 50,000 jobs, 500 users and 2,500 handlers, over that for a tenth: three rounds");
  std::vector<std::pair<Timings, Timings>> rounds(3);
  for (auto& [small, large] : rounds) {
    small = Scenario{5'000}.run();
    large = Scenario{50'000}.run();
  }
  for (std::size_t step = 0; step < rounds[0].first.size(); ++step) {
    const auto ratio = [&](const auto& round) {
      return round.second[step].second / round.first[step].second;
    };
    std::ranges::sort(rounds, {}, ratio);
    const auto& [name, seconds] = rounds[1].second[step];
    at_most(fmt::format("{} ({:.2f} s)", name, seconds), ratio(rounds[1]), 12);
  }
}

}  // namespace fairfeed::bench

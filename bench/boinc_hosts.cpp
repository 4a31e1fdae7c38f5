// Hosts of several kinds ask BOINC's own scheduler for work, under fairfeed-boinc and under the stock feeder.
#include <algorithm>
#include <thread>

#include "harness.h"
#include "site/volunteers.h"
#include "support/scratch.h"

namespace fairfeed::bench {
namespace {

using namespace std::chrono_literals;

struct Load {
  std::size_t jobs_in_a_request;
  int requests;  // that are counted
};

struct Feeder {
  std::string name;
  std::string program;
  std::vector<std::string> flags;
};

// Returns the percentage of requests that were short, and in brackets that of the rare hosts' requests.
// Counting starts once 500 jobs have gone, or once hosts have asked for 1,000.
std::string measure(const test::Case& chosen, const Feeder& feeder, const Load& load) {
  const test::Scratch scratch;
  test::Site site{scratch.path(), {.boinc = test::boinc_build()}};
  test::RealScheduler scheduler{site, load.jobs_in_a_request, chosen.config};
  for (const int user : {1, 2}) site.add_user(user, 1);
  chosen.submit(site);
  site.start_feeder(feeder.flags, feeder.program);
  test::Volunteers hosts{site, chosen.hosts, 1, &scheduler};

  // Hosts ask for at most 40 jobs a second, which the stock feeder can supply if it sleeps for one second.
  const auto gap = std::max<std::chrono::milliseconds>(25ms * load.jobs_in_a_request, 50ms);
  const auto request = [&] {
    const auto next = std::chrono::steady_clock::now() + gap;
    hosts.request(load.jobs_in_a_request);
    std::this_thread::sleep_until(next);
  };
  for (std::size_t asked = 0; hosts.all.jobs < 500 && asked < 1'000; asked += load.jobs_in_a_request)
    request();
  hosts.reset_counts();
  while (hosts.all.requests < load.requests) request();

  std::string shown = fmt::format("{:.1f}%", hosts.all.short_percent());
  if (chosen.hosts.size() > 1)
    shown += fmt::format(" ({:.1f}%)", hosts.by_kind[chosen.hosts.back().name].short_percent());
  return shown;
}

}  // namespace

void bench_boinc_hosts() {
  if (!test::boinc_build()) return heading("BOINC_BUILD is not set, so hosts of several kinds are left out");
  const std::vector<Feeder> feeders{{"fairfeed-boinc", "", {}},
                                    {"feeder --allapps", "feeder", {"--allapps", "--sleep_interval", "1"}}};
  for (const Load& load : {Load{1, 600}, Load{20, 100}}) {
    heading(
        fmt::format("BOINC: requests for {} that were short though there was work (those of the rare hosts)",
                    load.jobs_in_a_request));
    std::vector<std::vector<std::string>> rows{{"case", feeders[0].name, feeders[1].name}};
    for (const test::Case& chosen : test::crowding_cases(20'000))
      rows.push_back({chosen.name, measure(chosen, feeders[0], load), measure(chosen, feeders[1], load)});
    print_table(rows, 1);
  }
}

}  // namespace fairfeed::bench

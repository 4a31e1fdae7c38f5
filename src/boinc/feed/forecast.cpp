#include "boinc/feed/forecast.h"

#include <utility>
#include <vector>

namespace fairfeed::boinc {
namespace {

class EagerHosts : public feeder::Outlet {
 public:
  std::vector<job::Outcome> collect() override { return std::exchange(outcomes_, {}); }
  [[nodiscard]] std::size_t room() const override { return 1; }

  void hand_over(std::span<job::Launch> launches) override {
    for (const job::Launch& launch : launches) {
      outcomes_.push_back({launch.job, launch.attempt});
      taken.push_back(id_of(launch.job));
    }
  }

  std::vector<Id> taken;

 private:
  std::vector<job::Outcome> outcomes_;
};

}  // namespace

std::map<Id, UserForecast> forecast(Connection& database, Results& results, const Settings& settings,
                                    const Apps& apps, const std::set<Id>& paused, std::int64_t count,
                                    Log& log) {
  Router router{settings.spec, settings.selection, log};
  router.set_apps(apps);
  Groups groups{0};
  Catalog catalog{router, groups};
  catalog.set_paused(paused);
  std::map<Id, UserForecast> users;
  absl::btree_map<Id, Id> owners;
  for (IndexEntry from = above_all;;) {
    const std::vector<Job> jobs = results.jobs_below(from, 10'000);
    if (jobs.empty()) break;
    from = {jobs.back().priority, jobs.back().id};
    for (const Job& job : jobs) {
      catalog.update(job);
      ++users[owners[job.id] = job.user].unsent;
      users[job.user].flops += job.flops;
      if (!catalog.find(job.id)) ++users[job.user].skipped;
    }
  }

  EagerHosts hosts;
  core::Time now;
  catalog.news();
  feeder::Feeder feeder{build_for_classes(settings.spec), catalog, hosts, now};
  Quotas quotas{router, [&](const Path& path, core::Share share) { feeder.set_share(path, share); }};
  quotas.update(read_quotas(database));
  for (const auto& route : catalog.take_opened()) quotas.add(*route);

  // A turn that picks nothing is waiting for a rate limit, so the clock jumps to the next timer.
  for (std::int64_t turns = 0; std::ssize(hosts.taken) < count && !feeder.drained() && turns < 4 * count;
       ++turns) {
    const std::size_t before = hosts.taken.size();
    feeder.turn(now);
    if (hosts.taken.size() == before) now = feeder.next_timer();
  }
  for (const Id job : hosts.taken) ++users[owners.at(job)].next;
  for (auto& [user, expected] : users) expected.share = quotas.share_of(user);
  return users;
}

}  // namespace fairfeed::boinc

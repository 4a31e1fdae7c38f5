// The cost of the queue itself, beside a bare database loop and beanstalkd.
#include "goals.h"
#include "harness.h"
#include "no_ops.h"
#include "os/folder.h"
#include "peers.h"

namespace fairfeed::bench {

void bench_slots() {
  static constexpr std::int64_t jobs = 500'000;
  heading("Jobs that do nothing, taken by another process through fairfeed::Worker (500,000 jobs)");
  const auto with_users = [](std::int64_t users) {
    return [users] {
      const os::Folder folder = os::Folder::temporary();
      no_ops("fill", jobs, folder.path().string(), users);
      return no_ops("feed", jobs, folder.path().string()).rate;
    };
  };
  const auto rates =
      compare({{"fairfeed, 10 users", with_users(10)},
               {"fairfeed, 1,000 users", with_users(1'000)},
               {"bare SQLite loop, commits of 1,024", [] { return no_ops("bare", jobs).rate; }},
               {"beanstalkd, log synced (20,000 jobs)", [] { return beanstalkd_rates(20'000).out; }}},
              5);
  const Rival peer{"beanstalkd", rates[3], 10};
  const Rival floor{"bare loop", rates[2], 0.8};
  add_goal({"slots, 10 users", rates[0], peer, floor});
  add_goal({"slots, 1,000 users", rates[1], peer, floor});
}

}  // namespace fairfeed::bench

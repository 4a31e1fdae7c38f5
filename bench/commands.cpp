// The whole of `fairfeed run`, from start to exit, beside xargs.
#include <fstream>

#include <fmt/core.h>

#include "goals.h"
#include "harness.h"
#include "os/folder.h"

namespace fairfeed::bench {

void bench_commands() {
  constexpr int jobs = 10'000;
  heading("Trivial commands, two at a time (10,000 times sh -c true, 10 users)");
  const os::Folder folder = os::Folder::temporary();
  const std::string table = folder.path() / "jobs.csv";
  const std::string list = folder.path() / "jobs.txt";
  {
    std::ofstream rows{table};
    std::ofstream lines{list};
    rows << "user,command\n";
    for (int i = 0; i < jobs; ++i) {
      rows << "user" << i % 10 << ",true\n";
      lines << "true\n";
    }
  }

  const auto rate_of = [](const std::vector<std::string>& command) {
    return [command] { return jobs / seconds_of([&] { Child{command}.wait(); }); };
  };
  const auto rates =
      compare({{"fairfeed run -j 2",
                rate_of({"sh", "-c", R"(exec "$0" run -j 2 "$1" 2>/dev/null)", FAIRFEED_PROGRAM, table})},
               {"xargs -P2 -n1 /bin/sh -c", rate_of({"xargs", "-a", list, "-P2", "-n1", "/bin/sh", "-c"})}},
              5);
  add_goal({"trivial commands", rates[0], Rival{"xargs", rates[1], 1}});
}

}  // namespace fairfeed::bench

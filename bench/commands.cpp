// Whole commands, from start to exit: `fairfeed run` beside xargs, and `fairfeed submit` beside task-spooler.
#include <fstream>

#include <fmt/core.h>

#include "goals.h"
#include "harness.h"
#include "os/folder.h"
#include "served.h"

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

// task-spooler keeps its queue only in memory. Its one slot is taken first, so neither runs any of the jobs.
void bench_shell_loop() {
  constexpr int jobs = 500;
  heading("A shell loop that submits one job a command (500 jobs)");
  const Served served;
  const os::Folder folder = os::Folder::temporary();
  const std::string spooler =
      "TMPDIR=" + folder.path().string() + " TS_SOCKET=" + (folder.path() / "socket").string() + " tsp";
  const auto shell = [&](const std::string& script) {
    Child{std::vector<std::string>{"sh", "-ec", script, FAIRFEED_PROGRAM, served.address().queue}}.wait();
  };
  const std::string loop = "for n in $(seq " + std::to_string(jobs) + "); do ";
  const auto rates = compare(
      {{"fairfeed submit",
        [&] {
          return jobs /
                 seconds_of([&] { shell(loop + R"("$0" submit --queue "$1" -- true; done >/dev/null)"); });
        }},
       {"task-spooler",
        [&] {
          shell(spooler + " sleep 60 >/dev/null");
          const double seconds = seconds_of([&] { shell(loop + spooler + " true; done >/dev/null"); });
          shell("pid=$(" + spooler + " -p 0); " + spooler + " -K; kill $pid");
          return jobs / seconds;
        }}},
      5);
  at_least("fairfeed submit, jobs/s", rates[0], 300);
}

void bench_array() {
  heading("An array of a million jobs, with the submitter's environment");
  const Served served;
  for (const std::string indexes : {"1-1000000", "1-1000000%8"}) {
    const std::vector<std::string> command{"sh",
                                           "-ec",
                                           R"("$0" submit --queue "$1" --array "$2" -- true >/dev/null 2>&1)",
                                           FAIRFEED_PROGRAM,
                                           served.address().queue,
                                           indexes};
    at_most("submit --array " + indexes + ", seconds", seconds_of([&] { Child{command}.wait(); }), 10);
  }
}

}  // namespace fairfeed::bench

// The benchmarks of docs/performance.md. Their files go under $TMPDIR, which should be on a real disk.
#include <malloc.h>

#include <algorithm>
#include <exception>
#include <set>
#include <string_view>
#include <vector>

#include <fmt/core.h>

#include "goals.h"
#include "harness.h"
#include "os/folder.h"

int main(int argc, char** argv) {
  using namespace fairfeed::bench;
  struct Benchmark {
    std::string_view name;
    void (*run)();
    bool has_goals = false;
  };
  const std::vector<Benchmark> all{
      {"library", bench_orders, true},
      {"library", bench_library},
      {"python", bench_python},
      {"tasks", bench_tasks},
      {"sequences", bench_sequences},
      {"proxy", bench_proxy},
      {"slurm", bench_slurm},
      {"slots", bench_slots, true},
      {"commands", bench_commands, true},
      {"commands", bench_shell_loop},
      {"commands", bench_array},
      {"backlog", bench_backlog},
      {"forecasts", bench_forecasts},
      {"queue", bench_queue},
      {"neighbours", bench_neighbours},
      {"growth", bench_growth},
      {"growth", bench_preemption},
      {"postgres", bench_skip_locked, true},
      {"postgres", bench_postgres},
      {"node", bench_node},
      {"failover", bench_failover},
      {"endurance", bench_endurance},
#ifdef FAIRFEED_BOINC
      {"boinc", bench_boinc},
      {"boinc", bench_boinc_crowd, true},
      {"hosts", bench_boinc_hosts},
#endif
      {"simulator", bench_kth, true},
      {"simulator", bench_simulator},
      {"fairness", bench_fairness, true},
      {"soak", soak},
  };

  try {
    const auto state = fairfeed::os::Folder::temporary();  // for the workers that benchmarks start
    // NOLINTNEXTLINE(concurrency-mt-unsafe): one thread yet
    ::setenv("XDG_STATE_HOME", state.path().c_str(), /*replace=*/1);
    const std::set<std::string_view> asked(argv + 1, argv + argc);
    for (const std::string_view name : asked) {
      if (name == "goals" || std::ranges::find(all, name, &Benchmark::name) != all.end()) continue;
      fmt::print(stderr, "there is no benchmark \"{}\"; see ./dev help\n", name);
      return 2;
    }
    for (const auto& [name, run, has_goals] : all) {
      const bool is_asked = asked.contains(name) || (has_goals && asked.contains("goals"));
      if (asked.empty() ? name == "soak" : !is_asked) continue;
      run();
      // A child is forked with all that this process holds, which would count in its time and its memory.
      ::malloc_trim(0);
    }
    print_goals();
    return 0;
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
    return 1;
  }
}

// The benchmarks of docs/performance.md. Their files go under $TMPDIR, which should be on a real disk.
#include <algorithm>
#include <exception>
#include <string_view>
#include <vector>

#include <fmt/core.h>

#include "harness.h"

int main(int argc, char** argv) {
  using namespace fairfeed::bench;
  struct Benchmark {
    std::string_view name;
    void (*run)();
  };
  const std::vector<Benchmark> all{
      {"library", bench_library},     {"python", bench_python},     {"commands", bench_commands},
      {"slots", bench_slots},         {"backlog", bench_backlog},   {"simulator", bench_simulator},
      {"queue", bench_queue},         {"postgres", bench_postgres}, {"failover", bench_failover},
      {"endurance", bench_endurance},
#ifdef FAIRFEED_BOINC
      {"boinc", bench_boinc},
#endif
  };

  try {
    const std::vector<std::string_view> asked(argv + 1, argv + argc);
    for (const std::string_view name : asked) {
      if (std::ranges::find(all, name, &Benchmark::name) != all.end()) continue;
      fmt::print(stderr, "there is no benchmark \"{}\"; see ./dev help\n", name);
      return 2;
    }
    for (const Benchmark& benchmark : all) {
      if (asked.empty() || std::ranges::find(asked, benchmark.name) != asked.end()) benchmark.run();
    }
    return 0;
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
    return 1;
  }
}

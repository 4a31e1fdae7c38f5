// The benchmarks that are written in Python: FairExecutor beside ThreadPoolExecutor, handlers beside
// Celery's, sequences, the proxy's, and sbatch beside Slurm's.
#include <fmt/core.h>

#include "harness.h"
#include "support/scratch.h"

namespace fairfeed::bench {
namespace {

double executor_rate(const char* kind, int threads, int users) {
  const test::Scratch folder;
  Child{{"sh", "-c", R"(PYTHONPATH=$1/python "$2" -B "$3/bench/executor.py" $4 >"$5")", "sh", FAIRFEED_BUILD,
         FAIRFEED_PYTHON, FAIRFEED_SOURCE, fmt::format("{} {} {}", kind, threads, users),
         folder.path() / "rate"}}
      .wait();
  return std::stod(folder.read("rate"));
}

void run_with_program(const std::string& script) {
  const std::string path = "PYTHONPATH=" FAIRFEED_BUILD "/python";
  Child{{"env", path, FAIRFEED_PYTHON, "-B", FAIRFEED_SOURCE "/bench/" + script, FAIRFEED_PROGRAM}}.wait();
}

}  // namespace

void bench_proxy() {
  const std::string script = FAIRFEED_SOURCE "/bench/proxy.py";
  const std::string trace = FAIRFEED_TRACES "/vtc-requests.csv";
  Child{{FAIRFEED_PYTHON, "-B", script, FAIRFEED_PROGRAM, trace}}.wait();
}

void bench_tasks() { run_with_program("tasks.py"); }

void bench_sequences() { run_with_program("sequences.py"); }

void bench_slurm() {
  Child{{"env", "FAIRFEED_BUILD=" + std::string{FAIRFEED_BUILD}, FAIRFEED_PYTHON, "-B",
         FAIRFEED_SOURCE + std::string{"/bench/slurm.py"}}}
      .wait();
}

void bench_python() {
  for (const int threads : {1, 8}) {
    heading(fmt::format(
        "100,000 empty tasks in Python, from the first submit to the last result; threads: {}", threads));
    const std::vector<double> rates =
        compare({{"ThreadPoolExecutor", [&] { return executor_rate("plain", threads, 1); }},
                 {"FairExecutor, 10 users", [&] { return executor_rate("fair", threads, 10); }},
                 {"FairExecutor, 10,000 users", [&] { return executor_rate("fair", threads, 10'000); }}},
                7);
    at_least("10 users, over ThreadPoolExecutor", rates[1] / rates[0], 1);
    at_least("10,000 users", rates[2] / rates[0], 1);
  }
}

}  // namespace fairfeed::bench

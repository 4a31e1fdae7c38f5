// What the benchmarks share: timing, child processes, and the lines of the report.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace fairfeed::bench {

double seconds_of(const std::function<void()>& work);

/// Runs `work` on that many threads, each with its number, and throws what any of them does.
void in_parallel(std::size_t threads, const std::function<void(std::size_t)>& work);

/// A forked process, killed if it is still running when this is destroyed.
class Child {
 public:
  explicit Child(const std::function<void()>& work);
  explicit Child(std::vector<std::string> command);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// Throws unless it exits with 0. Returns its peak resident memory in MB, or its largest child's.
  double wait();

 private:
  pid_t pid_;
};

struct Contender {
  std::string name;
  std::function<double()> jobs_per_second;
};

enum class Unit : std::uint8_t { jobs_per_second, nanoseconds };

/// Runs the contenders in turn, `rounds` times over, so that a slow spell of the machine falls on all of
/// them. Prints each one's median in `unit`, and returns it as a rate.
std::vector<double> compare(const std::vector<Contender>& contenders, int rounds,
                            Unit unit = Unit::jobs_per_second);

void heading(std::string_view text);
void print_table(const std::vector<std::vector<std::string>>& rows, std::size_t text_columns);
void target(std::string_view what, double value, std::string_view goal, bool met);
void figure(std::string_view what, double value);
void at_least(std::string_view what, double ratio, double goal);
void at_most(std::string_view what, double value, double goal);

// These add to the table of goals.
void bench_orders();
void bench_commands();
void bench_slots();
void bench_kth();
void bench_skip_locked();
void bench_boinc_crowd();

void bench_library();
void bench_shell_loop();
void bench_array();
void bench_python();
void bench_backlog();
void bench_simulator();
void bench_preemption();
void bench_fairness();
void bench_forecasts();
void bench_queue();
void bench_neighbours();
void bench_growth();
void bench_postgres();
void bench_node();
void bench_failover();
void bench_endurance();
void bench_proxy();
void bench_slurm();
void bench_tasks();
void bench_sequences();
void bench_boinc();
void bench_boinc_hosts();

/// Throws if a job is lost.
void soak();

}  // namespace fairfeed::bench

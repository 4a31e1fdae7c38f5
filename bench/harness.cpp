#include "harness.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <future>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include "os/descriptor.h"
#include "text/numbers.h"
#include "text/table.h"

namespace fairfeed::bench {

double seconds_of(const std::function<void()>& work) {
  const auto start = os::Clock::now();
  work();
  return std::chrono::duration<double>(os::Clock::now() - start).count();
}

void in_parallel(std::size_t threads, const std::function<void(std::size_t)>& work) {
  std::vector<std::future<void>> running;
  running.reserve(threads);
  for (std::size_t number = 0; number < threads; ++number)
    running.push_back(std::async(std::launch::async, work, number));
  for (std::future<void>& one : running) one.get();
}

Child::Child(const std::function<void()>& work) : pid_(::fork()) {
  if (pid_ < 0) os::throw_errno("cannot fork");
  if (pid_ > 0) return;
  try {
    work();
    ::_exit(0);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    ::_exit(1);
  }
}

Child::Child(std::vector<std::string> command)
    : Child([&] {
        std::vector<char*> arguments(command.size() + 1);
        std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
        ::execvp(arguments[0], arguments.data());
        os::throw_errno("cannot run " + command[0]);
      }) {}

Child::~Child() {
  if (pid_ > 0 && ::kill(pid_, SIGKILL) == 0) ::waitpid(pid_, nullptr, 0);
}

double Child::wait() {
  int status = 0;
  rusage usage{};
  if (::wait4(std::exchange(pid_, 0), &status, 0, &usage) < 0 || status != 0)
    throw std::runtime_error("a child failed");
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

std::vector<double> compare(const std::vector<Contender>& contenders, int rounds, Unit unit) {
  std::vector<std::vector<double>> rates(contenders.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < contenders.size(); ++i) rates[i].push_back(contenders[i].jobs_per_second());
  }
  std::vector<double> medians;
  const bool timed = unit == Unit::nanoseconds;
  const auto shown = [&](double rate) { return text::format_count(std::llround(timed ? 1e9 / rate : rate)); };
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    std::ranges::sort(rates[i]);
    medians.push_back(rates[i][rates[i].size() / 2]);
    fmt::print("  {:<52}{:>9} {:<6}  ({} to {})\n", contenders[i].name, shown(medians.back()),
               timed ? "ns" : "jobs/s", shown(timed ? rates[i].back() : rates[i].front()),
               shown(timed ? rates[i].front() : rates[i].back()));
  }
  return medians;
}

void heading(std::string_view text) {
  fmt::print("\n{}\n", text);
  static_cast<void>(std::fflush(stdout));
}

void print_table(const std::vector<std::vector<std::string>>& rows, std::size_t text_columns) {
  for (const std::string& line : text::align(rows, text_columns)) fmt::print("  {}\n", line);
}

void target(std::string_view what, double value, std::string_view goal, bool met) {
  fmt::print("  {:<52}{:>9.2f}         goal {}: {}\n", what, value, goal, met ? "met" : "MISSED");
}

void figure(std::string_view what, double value) {
  fmt::print("  {:<52}{:>9.2f}\n", what, value);
  static_cast<void>(std::fflush(stdout));
}

void at_least(std::string_view what, double ratio, double goal) {
  target(what, ratio, fmt::format("at least {}", goal), ratio >= goal);
}

void at_most(std::string_view what, double value, double goal) {
  target(what, value, fmt::format("at most {}", goal), value <= goal);
}

}  // namespace fairfeed::bench

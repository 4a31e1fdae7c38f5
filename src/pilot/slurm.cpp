// Pilots as batch jobs of Slurm. Each job has its pilot's name, and gets its token in its script.
#include <cmath>
#include <fstream>
#include <sstream>

#include <fmt/format.h>

#include "os/program.h"
#include "pilot/cluster.h"
#include "pilot/tool.h"
#include "text/display.h"
#include "text/input_error.h"

namespace fairfeed::pilot {
namespace {

using State = Status::State;

void check_site_flags(const Words& flags) {
  for (const std::string& word : flags) {
    const std::string flag = word.starts_with("--") ? word.substr(0, word.find('=')) : word.substr(0, 2);
    const auto is_among = [&](std::initializer_list<std::string_view> names) {
      return std::ranges::count(names, flag) > 0;
    };
    const auto refuse = [&](std::string_view advice) {
      throw text::InputError(
          fmt::format("fairfeed: {} cannot go to sbatch; {}", text::printable(flag), advice));
    };
    if (is_among({"-t", "--time", "--time-min"})) refuse("give a pilot's time limit with --max-time");
    if (is_among({"-c", "--cpus-per-task", "-n", "--ntasks", "-N", "--nodes", "--mem", "--mem-per-cpu"}))
      refuse("give a pilot's size with --has");
    if (is_among({"-o", "--output", "-e", "--error"}))
      refuse("name a folder for the pilots' messages with --logs");
    if (is_among({"-M", "--clusters"})) refuse("set SLURM_CLUSTERS, which squeue and scancel read too");
    if (is_among({"-J", "--job-name", "-a", "--array", "-W", "--wait", "--wrap", "--test-only"}))
      refuse("each pilot is one job with a name of its own");
  }
}

State state_named(const std::string& name) {
  const std::map<std::string, State> states{
      {"PENDING", State::pending}, {"CONFIGURING", State::pending}, {"COMPLETED", State::ended},
      {"CANCELLED", State::ended}, {"PREEMPTED", State::ended},     {"TIMEOUT", State::ended},
      {"NODE_FAIL", State::ended}, {"FAILED", State::failed},       {"BOOT_FAIL", State::failed},
      {"DEADLINE", State::failed}, {"OUT_OF_MEMORY", State::failed}};
  return states.contains(name) ? states.at(name) : State::running;
}

class Slurm final : public Cluster {
 public:
  Slurm(const Plan& plan, const std::filesystem::path& logs)
      : plan_(plan), logs_(std::filesystem::absolute(logs)) {
    check_site_flags(plan.site_flags);
    std::error_code error;
    std::filesystem::create_directories(logs_, error);
    if (error) text::refuse_flag("--logs", logs_.string(), error.message());
  }

  std::map<std::string, Status> list() override {
    std::map<std::string, Status> all;
    std::istringstream lines{squeue_({"--me", "--all", "--noheader", "--states=all", "--format=%j|%T|%r"})};
    for (std::string line; std::getline(lines, line);) {
      std::istringstream parts{line};
      std::string name;
      std::string state;
      std::string reason;
      std::getline(std::getline(std::getline(parts, name, '|'), state, '|'), reason);
      all[name] = {state_named(state), state == "PENDING" ? reason : state};
    }
    return all;
  }

  // The site's flags come after the GPUs, so that they can name a type.
  void start(const std::string& name, const std::string& token) override {
    Words flags;
    if (plan_.has["gpus"] > 0) flags.push_back(fmt::format("--gres=gpu:{}", plan_.has["gpus"]));
    flags.insert(flags.end(), plan_.site_flags.begin(), plan_.site_flags.end());
    std::string log;
    for (const char letter : log_of(name).string()) log.append(letter == '%' ? 2 : 1, letter);
    flags.insert(
        flags.end(),
        {"--job-name=" + name, "--output=" + log, "--error=" + log, "--no-requeue", "--nodes=1", "--ntasks=1",
         fmt::format("--cpus-per-task={}", std::ceil(plan_.has["cpus"])),
         fmt::format("--mem={}M", static_cast<std::int64_t>(std::ceil(plan_.has["memory"] / 1'024 / 1'024))),
         fmt::format("--time={}", std::chrono::ceil<std::chrono::minutes>(plan_.max_time.value()).count())});
    static_cast<void>(sbatch_(flags, script_of(name, token)));
  }

  void cancel(const std::string& name) override {
    static_cast<void>(scancel_({"--me", "--state=PENDING", "--name=" + name}));
  }

  std::string clear(const std::string& name, bool has_failed) override {
    std::error_code absent;
    if (!has_failed) std::filesystem::remove(log_of(name), absent);
    if (!has_failed) return "";
    const std::ifstream log{log_of(name)};
    if (!log)
      return "it left no " + text::printable(log_of(name).string()) +
             ", so the cluster's machines may not share that folder";
    std::ostringstream output;
    output << log.rdbuf();
    return last_words(output.str());
  }

 private:
  [[nodiscard]] std::filesystem::path log_of(const std::string& name) const {
    return logs_ / (name + ".log");
  }

  // The jobs are not to take the pilot's variables of Slurm for their own.
  [[nodiscard]] std::string script_of(const std::string& name, const std::string& token) const {
    std::string command = text::shell_word(plan_.program.value_or(os::own_program()));
    for (const std::string& word : plan_.arguments_of(name, plan_.cacert))
      command += ' ' + text::shell_word(word);
    return fmt::format(R"(#!/bin/sh
unset $(env | sed -n '/^SLURM_CONF=/d; s/^\(SLURM[A-Z0-9_]*\)=.*/\1/p')
export FAIRFEED_TOKEN={}
exec {}
)",
                       token, command);
  }

  const Plan& plan_;
  std::filesystem::path logs_;
  Tool sbatch_{"sbatch"};
  Tool squeue_{"squeue"};
  Tool scancel_{"scancel"};
};

}  // namespace

std::unique_ptr<Cluster> on_slurm(const Plan& plan, const std::filesystem::path& logs) {
  return std::make_unique<Slurm>(plan, logs);
}

}  // namespace fairfeed::pilot

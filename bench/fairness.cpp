// Who waits, and who gets more or less than their due, on real logs.
#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "harness.h"
#include "support/scratch.h"
#include "text/numbers.h"

namespace fairfeed::bench {
namespace {

struct Log {
  std::string file;
  std::vector<std::string> flags;
};

nlohmann::json simulated(const Log& log, const std::vector<std::string>& policy) {
  const test::Scratch folder;
  std::vector<std::string> command{"sh",
                                   "-c",
                                   R"(exec "$@" --json >"$0" 2>/dev/null)",
                                   folder.path() / "out",
                                   FAIRFEED_PROGRAM,
                                   "simulate",
                                   FAIRFEED_TRACES "/" + log.file};
  command.insert(command.end(), log.flags.begin(), log.flags.end());
  command.insert(command.end(), policy.begin(), policy.end());
  Child{command}.wait();
  return nlohmann::json::parse(folder.read("out")).at("policies").at(0);
}

// The largest gap between one user's service and entitlement, as a part of all the work that was contested.
std::string worst_deviation(const nlohmann::json& users) {
  double worst = 0;
  double all = 0;
  for (const nlohmann::json& user : users) {
    const double due = user.at("entitlement_s");
    worst = std::max(worst, std::abs(user.at("service_s").get<double>() - due));
    all += due;
  }
  return all > 0 ? fmt::format("{:.2f}%", 100 * worst / all) : "-";
}

// Returns a wait under `policy` as a ratio to that under `easy`, or in plain words for `easy` itself.
std::string wait_of(const nlohmann::json& policy, const nlohmann::json& easy, const char* figure) {
  const nlohmann::json::json_pointer at{figure};
  const std::chrono::duration<double> wait{policy.at(at).get<double>()};
  if (&policy == &easy) return text::format_duration(std::chrono::round<std::chrono::microseconds>(wait));
  return easy.at(at) == 0 ? "-" : fmt::format("{:.2f}", wait.count() / easy.at(at).get<double>());
}

}  // namespace

void bench_fairness() {
  heading("Fairness on real logs");
  if (!std::filesystem::exists(FAIRFEED_TRACES))
    return fmt::print("  skipped: there is no {}\n", FAIRFEED_TRACES);
  const std::vector<Log> logs{{"kth-sp2.swf.gz"},
                              {"nasa-ipsc.swf.gz"},
                              {"metacentrum.swf.gz", {"--limit=cpus=2176"}},
                              {"genai-requests.csv",
                               {"-j3", "--column=arrival=gmt_create", "--column=runtime=exec_time_seconds",
                                "--column=user=groupId"}}};
  const std::vector<std::pair<std::string, std::vector<std::string>>> policies{
      {"fair", {"--policy=fair"}},
      {"fair by work", {"--charge=work"}},
      {"balanced", {"--policy=balanced"}},
      {"balanced, no estimates", {"--policy=balanced", "--ignore-estimates"}},
      {"balanced, preempting", {"--policy=balanced", "--preempt=2m"}}};
  std::vector<std::vector<std::string>> rows{{"log", "policy", "light mean", "light p99", "heavy mean",
                                              "heavy p99", "mean", "longest", "slowdown", "deviation",
                                              "work lost"}};
  for (const Log& log : logs) {
    const nlohmann::json easy = simulated(log, {"--policy=easy"});
    const auto add = [&](const std::string& name, const nlohmann::json& result) {
      std::vector<std::string>& row = rows.emplace_back(std::vector{log.file, name});
      for (const char* figure : {"/light/mean_wait_s", "/light/p99_wait_s", "/heavy/mean_wait_s",
                                 "/heavy/p99_wait_s", "/mean_wait_s", "/max_wait_s"})
        row.push_back(wait_of(result, easy, figure));
      row.push_back(fmt::format("{:.1f}", result.at("mean_bounded_slowdown").get<double>()));
      row.push_back(worst_deviation(result.at("users")));
      row.push_back(result.contains("lost_work")
                        ? fmt::format("{:.2f}%", 100 * result.at("lost_work").get<double>())
                        : "");
    };
    add("easy", easy);
    for (const auto& [name, flags] : policies) add(name, simulated(log, flags));
  }
  print_table(rows, 2);
}

}  // namespace fairfeed::bench

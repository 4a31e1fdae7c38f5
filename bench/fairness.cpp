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

std::string p99_of(const nlohmann::json& users) {
  if (users.at("jobs") == 0) return "-";
  return text::format_duration(std::chrono::round<std::chrono::microseconds>(
      std::chrono::duration<double>{users.at("p99_wait_s").get<double>()}));
}

}  // namespace

void bench_fairness() {
  heading("Fairness on real logs");
  if (!std::filesystem::exists(FAIRFEED_TRACES))
    return fmt::print("  skipped: there is no {}\n", FAIRFEED_TRACES);
  const std::vector<Log> logs{
      {"kth-sp2.swf.gz"},
      {"nasa-ipsc.swf.gz"},
      {"metacentrum.swf.gz", {"--limit=cpus=2176"}},
      {"genai-requests.csv",
       {"-j3", "--column=arrival=gmt_create", "--column=runtime=exec_time_seconds", "--column=user=groupId"}},
      {"sacct-sample.txt", {"-j1"}}};
  const std::vector<std::pair<std::string, std::vector<std::string>>> policies{
      {"fifo", {"--policy=fifo"}},
      {"easy", {"--policy=easy"}},
      {"fair", {"--policy=fair"}},
      {"fair by work, easy backfill", {"--charge=work", "--backfill=easy"}}};
  std::vector<std::vector<std::string>> rows{{"log", "policy", "light users", "their p99 wait", "the others'",
                                              "worst deviation", "fairness", "utilization"}};
  for (const Log& log : logs) {
    for (const auto& [name, flags] : policies) {
      const nlohmann::json result = simulated(log, flags);
      rows.push_back(
          {log.file, name,
           fmt::format("{} of {}", result.at("light").at("users").dump(), result.at("users").size()),
           p99_of(result.at("light")), p99_of(result.at("heavy")), worst_deviation(result.at("users")),
           fmt::format("{:.3f}", result.at("fairness").get<double>()),
           fmt::format("{:.1f}%", 100 * result.at("utilization").get<double>())});
    }
  }
  print_table(rows, 2);
}

}  // namespace fairfeed::bench

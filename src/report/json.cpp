#include "report/json.h"

#include <chrono>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "text/json.h"

namespace fairfeed::report {
namespace {

double in_seconds(std::chrono::duration<double> time) { return time.count(); }

std::string common_members(const Figures& figures) {
  return fmt::format(
      R"("jobs": {}, "finish_s": {}, "throughput_per_s": {:.9g}, "mean_wait_s": {:.12g}, )"
      R"("median_wait_s": {}, "p99_wait_s": {}, "max_wait_s": {}, "mean_bounded_slowdown": {:.9g})",
      figures.jobs, in_seconds(figures.finish), figures.throughput, figures.mean_wait.count(),
      in_seconds(figures.median_wait), in_seconds(figures.p99_wait), in_seconds(figures.max_wait),
      figures.mean_bounded_slowdown);
}

}  // namespace

std::string members_of(const UserFigures& figures) {
  return fmt::format(R"({}, "service_s": {:.7g}, "entitlement_s": {:.7g})", common_members(figures),
                     figures.service.count(), figures.entitlement.count());
}

std::string members_of(const OverallFigures& figures) {
  return fmt::format(R"({}, "makespan_s": {}, "utilization": {:.9g}, "fairness": {:.7g})",
                     common_members(figures), in_seconds(figures.makespan), figures.utilization,
                     figures.fairness);
}

std::string classes_of(const sim::ClassFigures& light, const sim::ClassFigures& heavy) {
  return fmt::format(R"("light": {{"users": {}, {}}}, "heavy": {{"users": {}, {}}})", light.users,
                     common_members(light), heavy.users, common_members(heavy));
}

std::string members_of(const std::vector<Remark>& remarks) {
  std::vector<std::string> skipped;
  std::vector<std::string> adjusted;
  for (const Remark& remark : remarks)
    (remark.skipped ? skipped : adjusted).push_back(fmt::format(R"("{}": {})", remark.key, remark.count));
  return fmt::format(R"("skipped": {{{}}}, "adjusted": {{{}}})", fmt::join(skipped, ", "),
                     fmt::join(adjusted, ", "));
}

std::string as_json(const Results& results) {
  const std::vector<sim::UserId> users = results.busiest_users(results.users.size());
  std::string json = R"({"policies": [)";
  const char* before_policy = "\n  ";
  for (const Outcome& policy : results.policies) {
    json += fmt::format(R"({}{{"name": {}, {}, "users": {{)", std::exchange(before_policy, ",\n  "),
                        text::json_string(policy.name), members_of(policy.metrics));
    const char* before_user = "\n    ";
    for (const sim::UserId user : users) {
      json += fmt::format("{}{}: {{{}}}", std::exchange(before_user, ",\n    "),
                          text::json_string(results.users[user]), members_of(policy.metrics.users[user]));
    }
    json += fmt::format("}},\n   {}}}", classes_of(policy.metrics.light, policy.metrics.heavy));
  }
  return json.append("],\n ").append(members_of(results.remarks)).append("}\n");
}

}  // namespace fairfeed::report

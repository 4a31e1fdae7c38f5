#include "worker/environment.h"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "os/program.h"
#include "worker/devices.h"

namespace fairfeed::worker {
namespace {

// A submitter who has a token may run as some other account, to which their own home and name do not apply.
void add_submitters(const job::Environment& environment, const std::optional<os::Account>& account,
                    Variables& variables) {
  const auto user = std::ranges::find(environment.variables, "USER", &job::Labels::value_type::first);
  const bool is_someone_else =
      account && user != environment.variables.end() && user->second != account->name;
  const std::string workers_path = account ? variables.at("PATH") : os::variable("PATH").value_or("");
  for (const auto& [name, value] : environment.variables) {
    if (is_someone_else && (name == "HOME" || name == "USER" || name == "LOGNAME")) continue;
    std::string& set = variables[name] = value;
    if (name == "PATH" && !workers_path.empty() && value != workers_path)
      set.append(":").append(workers_path);
  }
}

std::string variable_for(std::string label) {
  std::ranges::replace_if(
      label, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return label;
}

}  // namespace

Variables variables_of(const slots::JobView& job, const job::Launch& launch,
                       const std::optional<os::Account>& account) {
  Variables variables;
  if (account) {
    variables = {{"HOME", account->home},
                 {"USER", account->name},
                 {"LOGNAME", account->name},
                 {"PATH", "/usr/local/bin:/usr/bin:/bin"},
                 {"LANG", os::variable("LANG").value_or("C.UTF-8")}};
  }
  if (launch.environment) add_submitters(*launch.environment, account, variables);
  for (const auto& [name, value] : launch.work.labels) variables[variable_for(name)] = value;
  for (const auto& [name, value] : launch.work.variables) variables[name] = value;
  if (launch.work.account || !launch.devices.empty()) {
    for (auto& [name, value] : device_variables(launch.devices)) variables[name] = std::move(value);
  }
  if (!launch.work.folder.empty()) variables["PWD"] = launch.work.folder;
  variables["FAIRFEED_JOB_ID"] = job.id;
  variables["FAIRFEED_USER"] = job.user;
  variables["FAIRFEED_ATTEMPT"] = std::to_string(job.attempt);
  if (!launch.work.account) return variables;  // it is the job of a run
  if (!launch.work.handler.empty()) variables["FAIRFEED_HANDLER"] = launch.work.handler;
  variables["FAIRFEED_PROGRAM"] = os::own_program();
  variables["FAIRFEED_TIMEOUT"] =
      job.timeout > core::Duration::zero() ? fmt::format("{}", job::seconds(job.timeout)) : "";
  return variables;
}

std::string output_path(std::string_view pattern, const Variables& variables) {
  const auto value_of = [&](std::string_view name) {
    const auto found = variables.find(name);
    return found == variables.end() ? "" : found->second;
  };
  std::string path;
  for (; !pattern.empty(); pattern.remove_prefix(1)) {
    if (pattern.starts_with("%j") || pattern.starts_with("%a")) {
      pattern.remove_prefix(1);
      path += value_of(pattern[0] == 'j' ? "FAIRFEED_JOB_ID" : "FAIRFEED_ARRAY_INDEX");
    } else {
      if (pattern.starts_with("%%")) pattern.remove_prefix(1);
      path += pattern[0];
    }
  }
  return path;
}

}  // namespace fairfeed::worker

// `fairfeed-boinc status`, and the file through which the daemon reports its state to that command.
#include <unistd.h>

#include <cstdio>
#include <ctime>
#include <fstream>

#include <fmt/core.h>

#include "cli/boinc/commands.h"
#include "cli/boinc/users.h"
#include "os/descriptor.h"
#include "os/host.h"
#include "text/display.h"
#include "text/input_error.h"
#include "text/numbers.h"
#include "text/say.h"

namespace fairfeed::cli {
namespace {

using Json = nlohmann::ordered_json;

// The name includes the host, because several machines may share the folder and each run a feeder.
std::filesystem::path status_path(const boinc::Project& project) {
  return project.folder / ("fairfeed_status_" + os::host_name());
}

struct Running {
  pid_t pid = 0;
  std::int64_t started = 0;
  std::string state;
  std::map<boinc::Id, boinc::UserState> users;
};

// A killed daemon leaves its file behind, so the file counts only if its pid is that of the running feeder.
std::optional<Running> read_status(const boinc::Project& project) {
  try {
    std::ifstream file{status_path(project)};
    const Json saved = Json::parse(file);
    Running running{saved.at("pid"), saved.at("started"), saved.at("state")};
    for (const Json& user : saved.at("users")) {
      running.users[user.at(0)] = {
          user.at(1).is_null() ? std::nullopt : std::optional{user.at(1).get<double>()}, user.at(2),
          user.at(3)};
    }
    return boinc::running_feeder(project) == running.pid ? std::optional{running} : std::nullopt;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::string headline(const boinc::Project& project, const std::optional<Running>& running) {
  if (running) {
    const std::chrono::seconds age{std::max<std::int64_t>(std::time(nullptr) - running->started, 1)};
    return fmt::format("fairfeed-boinc is {} (process {}, started {} ago)", text::printable(running->state),
                       running->pid, text::format_duration(age));
  }
  const std::optional<pid_t> other = boinc::running_feeder(project);
  return other ? fmt::format("process {} is feeding, but has left no status; is it the stock feeder?", *other)
               : "no feeder is running on this machine";
}

}  // namespace

StatusFile::StatusFile(const boinc::Project& project, boinc::Log& log)
    : path_(status_path(project)), log_(log), started_(std::time(nullptr)) {}

StatusFile::~StatusFile() { ::unlink(path_.c_str()); }

void StatusFile::update(const boinc::Feed& feed) {
  Json users = Json::array();
  for (const auto& [user, state] : feed.users())
    users.push_back({user, state.share ? Json(*state.share) : Json{}, state.slots, state.sent});
  std::string status = Json{
      {"pid", ::getpid()},
      {"started", started_},
      {"state", feed.unreadiness().empty() ? "feeding" : feed.unreadiness()},
      {"users", users}}.dump();
  if (status == written_) return;

  const std::string draft = path_.string() + ".new";
  std::ofstream file{draft};
  file << status;
  file.close();
  if (file && std::rename(draft.c_str(), path_.c_str()) == 0) {
    written_ = std::move(status);
  } else if (!std::exchange(failed_, true)) {
    log_(boinc::Level::warning, "cannot write {}, so `status` will be out of date",
         text::printable(path_.string()));
  }
}

bool show_status(const BoincFlags& flags) {
  boinc::Log log{static_cast<int>(boinc::Level::warning)};
  const boinc::Project project = boinc::Project::find(flags.project);
  const std::optional<Running> running = read_status(project);
  if (!flags.json) os::write_all(STDOUT_FILENO, headline(project, running) + "\n");

  boinc::Connection database{project.login, log};
  std::map<boinc::Id, std::int64_t> unsent;
  try {
    unsent = boinc::backlogs(database);
  } catch (const boinc::DatabaseError&) {
    if (running && !flags.json) {
      UserTable known{{"slots", "sent"}};
      for (const auto& [user, state] : running->users)
        known.rows[user] = {state.share, {state.slots, state.sent}};
      os::write_all(STDOUT_FILENO, known.text());
    }
    throw;
  }
  std::map<boinc::Id, boinc::UserState> users =
      running ? running->users : std::map<boinc::Id, boinc::UserState>{};
  if (!running) {
    for (const auto& [user, quota] : boinc::read_quotas(database))
      users[user].share = boinc::share_for(quota);
  }
  for (const auto& [user, jobs] : unsent) users.try_emplace(user);

  UserTable table{{"slots", "sent", "backlog"}};
  for (const auto& [user, state] : users)
    table.rows[user] = {state.share, {state.slots, state.sent, unsent[user]}};
  table.look_up_names(database);
  if (flags.json) {
    print_json({{"running", running.has_value()}, {"users", table.json()}});
  } else {
    os::write_all(STDOUT_FILENO, table.text());
  }
  return running.has_value();
}

}  // namespace fairfeed::cli

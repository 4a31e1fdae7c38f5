// `fairfeed-boinc status`, and the file through which the daemon reports its state to that command.
#include <unistd.h>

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
#include "text/table.h"

namespace fairfeed::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t most_changes_shown = 10;

// The name includes the host, because several machines may share the folder and each run a feeder.
std::filesystem::path status_path(const boinc::Project& project) {
  return project.folder / ("fairfeed_status_" + os::host_name());
}

struct Running {
  pid_t pid = 0;
  std::int64_t started = 0;
  std::string state;
  std::map<boinc::Id, boinc::UserState> users;
  Json classes = Json::array();        // as `status --json` prints them
  Json quota_changes = Json::array();  // likewise
};

std::string ago(std::int64_t time) {
  return text::format_duration(std::chrono::seconds{std::max<std::int64_t>(std::time(nullptr) - time, 1)});
}

Json json_of(std::optional<double> value) { return value ? Json(*value) : Json{}; }
std::optional<double> number_in(const Json& value) {
  return value.is_null() ? std::nullopt : std::optional{value.get<double>()};
}

// A killed daemon leaves its file behind, so the file counts only if its pid is that of the running feeder.
std::optional<Running> read_status(const boinc::Project& project) {
  try {
    std::ifstream file{status_path(project)};
    const Json saved = Json::parse(file);
    Running running{saved.at("pid"), saved.at("started"), saved.at("state")};
    for (const Json& user : saved.at("users")) {
      boinc::UserState& state = running.users[user.at(0)] = {number_in(user.at(1)), user.at(2), user.at(3)};
      if (user.size() == 4) continue;  // from a daemon of an earlier release, as is a file with no classes
      state.untaken = user.at(4);
      state.is_left_out = user.at(5);
    }
    running.classes = saved.value("classes", Json::array());
    running.quota_changes = saved.value("quota_changes", Json::array());
    return boinc::running_feeder(project) == running.pid ? std::optional{running} : std::nullopt;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::string headline(const boinc::Project& project, const std::optional<Running>& running) {
  if (running) {
    return fmt::format("fairfeed-boinc is {} (process {}, started {} ago)", text::printable(running->state),
                       running->pid, ago(running->started));
  }
  const std::optional<pid_t> other = boinc::running_feeder(project);
  return other ? fmt::format("process {} is feeding, but has left no status; is it the stock feeder?", *other)
               : "no feeder is running on this machine";
}

// With one class whose jobs are being taken, there is nothing to say.
std::string describe_classes(const Json& classes) {
  std::vector<std::vector<std::string>> rows{{"class", "jobs of", "slots", "taken", "backlog"}};
  std::string warnings;
  for (const Json& one : classes) {
    const std::string whose = text::printable(one.at("jobs_of").get<std::string>());
    rows.push_back({one.at("class").dump(), whose});
    for (const char* count : {"slots", "taken", "backlog"})
      rows.back().push_back(text::format_count(one.at(count)));
    if (one.at("untaken")) {
      warnings += fmt::format("warning: for {}, no host has taken the jobs of {}\n",
                              ago(one.at("untaken_since")), whose);
    }
  }
  std::string lines = classes.size() > 1 ? "\nThese classes of jobs go to different hosts:\n" : "";
  if (classes.size() > 1) {
    for (const std::string& line : text::align(rows, 2)) lines += line + "\n";
  }
  return lines + (warnings.empty() ? "" : "\n" + warnings);
}

std::string notes_on(const std::map<boinc::Id, boinc::UserState>& users, const Json& quota_changes) {
  std::vector<boinc::Id> paused;
  std::vector<boinc::Id> left_out;
  for (const auto& [user, state] : users) {
    if (state.is_paused) paused.push_back(user);
    if (state.is_left_out && state.backlog > 0) left_out.push_back(user);
  }
  std::string notes;
  if (!paused.empty())
    notes += fmt::format("note: `pause` is holding back the jobs of {}\n", boinc::name_users(paused));
  if (!left_out.empty())
    notes += fmt::format("note: --user leaves out the jobs of {}\n", boinc::name_users(left_out));
  for (const Json& change : quota_changes) {
    notes += fmt::format(
        "note: {}, {} ago\n",
        boinc::describe({change.at("user"), number_in(change.at("from")), number_in(change.at("to"))}),
        ago(change.at("at")));
  }
  return notes.empty() ? "" : "\n" + notes;
}

}  // namespace

StatusFile::StatusFile(const boinc::Project& project, boinc::Log& log)
    : path_(status_path(project)), log_(log), started_(std::time(nullptr)) {}

StatusFile::~StatusFile() { ::unlink(path_.c_str()); }

void StatusFile::update(const boinc::Feed& feed) {
  const auto wall_time = [&](core::Time time) {
    return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now() - (feed.now() - time));
  };
  Json users = Json::array();
  std::multimap<core::Time, Json> changes;
  for (const auto& [user, state] : feed.users()) {
    users.push_back({user, json_of(state.share), state.slots, state.sent, state.untaken, state.is_left_out});
    if (!state.last_change) continue;
    const auto& [change, time] = *state.last_change;
    changes.emplace(time, Json{{"user", user},
                               {"from", json_of(change.from)},
                               {"to", json_of(change.to)},
                               {"at", wall_time(time)}});
    if (changes.size() > most_changes_shown) changes.erase(changes.begin());
  }
  Json quota_changes = Json::array();
  for (const auto& [time, change] : changes) quota_changes.push_back(change);

  Json classes = Json::array();
  for (const auto& [id, one] : feed.classes()) {
    Json ids = Json::array();
    for (const auto& [user, jobs] : one.users) ids.push_back(user);
    Json common = Json::object();
    for (const auto& [name, value] : one.common) common[name] = value;
    classes.push_back({{"class", id},
                       {"jobs_of", one.whose()},
                       {"users", ids},
                       {"common", common},
                       {"slots", one.slots},
                       {"taken", one.taken},
                       {"backlog", one.jobs},
                       {"untaken", one.is_untaken},
                       {"untaken_since", one.is_untaken ? Json(wall_time(one.untaken_since)) : Json{}}});
  }
  std::string status = Json{
      {"pid", ::getpid()},
      {"started", started_},
      {"state", feed.unreadiness().empty() ? "feeding" : feed.unreadiness()},
      {"users", users},
      {"classes", classes},
      {"quota_changes",
       quota_changes}}.dump();
  if (status == written_) return;

  if (boinc::replace_file(path_, status)) {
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
  for (const auto& [user, jobs] : unsent) {
    users[user].backlog = jobs;
    if (!running && !users[user].share) users[user].share = boinc::share_for(0);
  }
  for (const boinc::Id user : project.paused_users()) users[user].is_paused = true;

  UserTable table{{"slots", "sent", "backlog"}};
  for (const auto& [user, state] : users)
    table.rows[user] = {state.share, {state.slots, state.sent, state.backlog}};
  table.look_up_names(database);
  const Running known = running.value_or(Running{});
  if (flags.json) {
    Json rows = table.json();
    for (Json& row : rows) {
      const boinc::UserState& state = users.at(row.at("user"));
      row.update({{"untaken", state.untaken}, {"paused", state.is_paused}, {"left_out", state.is_left_out}});
    }
    print_json({{"running", running.has_value()},
                {"users", rows},
                {"classes", known.classes},
                {"quota_changes", known.quota_changes}});
  } else {
    os::write_all(STDOUT_FILENO,
                  table.text() + describe_classes(known.classes) + notes_on(users, known.quota_changes));
  }
  return running.has_value();
}

}  // namespace fairfeed::cli

// `fairfeed-boinc check`: runs the daemon's start-up checks, without creating a segment or writing anything.
#include <unistd.h>

#include <fmt/core.h>

#include "boinc/feed/forecast.h"
#include "cli/boinc/commands.h"
#include "cli/boinc/users.h"
#include "cli/policy_options.h"
#include "os/descriptor.h"
#include "policy/draw.h"
#include "text/display.h"
#include "text/numbers.h"

namespace fairfeed::cli {
namespace {

constexpr std::int64_t jobs_forecast = 10'000;

std::vector<std::string> notes_on(const boinc::Project& project, const boinc::Settings& settings,
                                  boinc::Connection& database, const boinc::Results& results,
                                  const boinc::Apps& apps) {
  std::vector<std::string> notes;
  if (settings.purge_after) {
    notes.push_back(
        fmt::format("a job is purged after {}; the stock feeder reads a bare --purge_stale as minutes",
                    text::format_duration(*settings.purge_after)));
  }
  for (const boinc::Id app : settings.selection.apps) {
    if (!apps.contains(app))
      notes.push_back(fmt::format("--appids names {}, which is unknown or deprecated", app));
  }
  if (const std::optional<pid_t> feeder = boinc::running_feeder(project))
    notes.push_back(fmt::format("process {} is feeding now", *feeder));
  if (project.has("stop_daemons"))
    notes.emplace_back(
        "the file stop_daemons is there, so a feeder would stop at once; bin/start removes it");
  for (const boinc::Id user : project.paused_users()) notes.push_back(fmt::format("user {} is paused", user));
  if (project.dont_send_jobs) notes.emplace_back("<dont_send_jobs> is set, so the array will stay empty");
  const std::map<boinc::Id, double> quotas = boinc::read_quotas(database);
  for (const boinc::Id user : settings.selection.users) {
    if (user != 0 && !quotas.contains(user))
      notes.push_back(fmt::format("--user {} has no row in user_submit", user));
  }
  if (!results.sees_changes()) {
    notes.emplace_back(
        "optional, so that every change of priority is seen within a second: alter table result add index "
        "res_changed (server_state, mod_time)");
  }
  return notes;
}

}  // namespace

void check_project(const BoincFlags& flags) {
  const auto passed = [&](std::string_view what, const std::string& detail) {
    if (!flags.json) os::write_all(STDOUT_FILENO, fmt::format("{:<9} ok: {}\n", what, detail));
  };
  boinc::Log log{flags.debug_level ? debug_level(flags) : static_cast<int>(boinc::Level::warning)};
  const boinc::Project project = boinc::Project::find(flags.project);
  const boinc::Settings settings = settings_from(flags, project);
  passed("config", fmt::format("{}, shmem_key {:#x}",
                               text::format_count(static_cast<std::int64_t>(project.slots), "slot"),
                               static_cast<unsigned>(project.shmem_key)));

  const boinc::Layout layout = boinc::find_layout(flags.layout, project.folder);
  const auto bytes = static_cast<std::int64_t>(boinc::segment_bytes(layout, project.slots));
  passed("layout", fmt::format("{}; the segment takes {}", layout.origin, text::format_count(bytes, "byte")));

  boinc::Connection database{project.login, log};
  const boinc::Tables tables = boinc::Tables::read(database);
  const boinc::HeaderImage header{layout, project, tables, boinc::HostSpeeds::read(database)};
  const auto count = [](std::size_t rows, std::string_view noun) {
    return text::format_count(static_cast<std::int64_t>(rows), noun);
  };
  boinc::Results results{database};
  boinc::check_workunits(layout, results);
  passed("database",
         fmt::format("{}, {}, {}, {}", count(tables.platforms.size(), "platform"),
                     count(tables.apps.size(), "app"), count(tables.versions.size(), "app version"),
                     count(tables.assignments.size(), "assignment")));
  passed("indexes", results.sees_changes() ? "the stock one by priority, and the optional one"
                                           : "the stock one by priority");

  UserTable table{{"unsent", "skipped", "next"}};
  std::int64_t next = 0;
  std::vector<double> mean_sizes;
  for (const auto& [user, row] : boinc::forecast(database, results, settings, tables.app_list(),
                                                 project.paused_users(), jobs_forecast, log)) {
    table.rows[user] = {row.share, {row.unsent, row.skipped, row.next}};
    next += row.next;
    if (row.unsent > 0) mean_sizes.push_back(row.flops / static_cast<double>(row.unsent));
  }
  if (!flags.policy && has_fair_share(settings.spec)) suggest_balanced(mean_sizes);
  table.look_up_names(database);
  const std::vector<std::string> notes = notes_on(project, settings, database, results, tables.app_list());
  if (flags.json)
    return print_json(
        {{"slots", project.slots}, {"layout", layout.origin}, {"users", table.json()}, {"notes", notes}});

  std::string text = "\n" + policy::draw(settings.spec) + "\n";
  text += table.rows.empty() ? "No job is waiting.\n"
                             : fmt::format("Who would get the next {}, if hosts can take them all:\n{}",
                                           text::format_count(next, "job"), table.text());
  if (!notes.empty()) text += "\n";
  for (const std::string& note : notes) text += "note: " + note + "\n";
  os::write_all(STDOUT_FILENO, text);
}

}  // namespace fairfeed::cli

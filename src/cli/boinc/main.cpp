// Reads the command line of fairfeed-boinc, and turns what a command throws into a message and an exit code.
#include <unistd.h>

#include <algorithm>
#include <exception>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "cli/boinc/commands.h"
#include "cli/exit_code.h"
#include "cli/help/from_app.h"
#include "os/descriptor.h"
#include "text/display.h"
#include "text/input_error.h"
#include "text/say.h"

namespace fairfeed::cli {
namespace {

constexpr int exit_not_running = 1;
constexpr std::string_view own_prefix = "fairfeed: ";

constexpr const char* footer =
    R"(With no command it is the project's feeder. In config.xml, change <cmd>feeder -d 3</cmd> to
<cmd>fairfeed-boinc -d 3</cmd>. One dash works as well as two.

Exit codes: 0 stopped when told to, 1 `status` found it not running, 2 refused the project
or a flag, 3 could not go on.)";

void add_own_flags(CLI::App& app, BoincFlags& flags) {
  app.add_option("--user", flags.users, "Feed only this submitter; repeat for each (default: everyone)")
      ->type_name("ID")
      ->allow_extra_args(false);
  app.add_option("--policy", flags.policy,
                 "fair (default), balanced, computing, users-then-apps, apps-then-users, allapps, by-batch, "
                 "or a file")
      ->type_name("POLICY");
  app.add_option("--purge_stale", flags.purge_stale,
                 "Take a job out of the array after this long; 30m works too")
      ->type_name("SECONDS");
  app.add_option("-d,--debug_level", flags.debug_level,
                 "1 failures, 2 warnings, 3 each job (default), 4 each query")
      ->type_name("N");
  app.add_option("--project", flags.project,
                 "The project's folder (default: $BOINC_PROJECT_DIR, here, or one up)")
      ->type_name("DIR");
  CLI::Option* program =
      app.add_option("--layout-from", flags.layout.program,
                     "Read the segment's layout from this program (default: cgi-bin/cgi or bin/feeder)")
          ->type_name("FILE");
  app.add_option("--layout", flags.layout.name,
                 "For stripped programs: 1.4, 1.6, master, or a file from the command `layout`")
      ->type_name("NAME")
      ->excludes(program);
  app.add_option("--listen", flags.listen, "Answer /metrics, /healthz and /readyz there, to anyone")
      ->type_name("HOST:PORT");
  help::add_log_format(app);
}

void add_stock_flags(CLI::App& app, BoincFlags& flags) {
  const std::string group = "The stock feeder's options";
  const auto add_switch = [&](const std::string& name, const std::string& help) {
    app.add_flag_callback(
           name, [&flags, name] { flags.switches.insert(name); }, help)
        ->group(group);
  };
  add_switch("--allapps", "Divide the slots among the apps, by weight");
  add_switch("--by_batch", "Batches take turns");
  add_switch("--priority_order", "One line for all users, the highest priority first");
  add_switch("--priority_order_create_time", "The same");
  add_switch("--batch_accel", "The same");
  add_switch("--priority_asc", "One line, the lowest priority first");
  add_switch("--random_order", "One line, by result.random");
  add_switch("--random_order_db", "One line, shuffled");
  app.add_option("--appids", flags.appids, "Feed only these apps")
      ->type_name("ID,ID")
      ->allow_extra_args(false)
      ->group(group);
  for (const auto& [name, what, values] :
       {std::tuple{"--mod", "results", &flags.mod}, std::tuple{"--wmod", "workunits", &flags.wmod}}) {
    app.add_option(name, *values, fmt::format("N I: feed only the {} whose id modulo N is I", what))
        ->type_name("")
        ->expected(2)
        ->allow_extra_args(false)
        ->group(group);
  }
  app.add_option("--sleep_interval", flags.sleep_interval,
                 "Look for new jobs only this often (default: 0.25)")
      ->type_name("SECONDS")
      ->group(group);
}

// Like BOINC's programs, this accepts -name for --name and --d for -d. CLI11 wants the arguments reversed.
std::vector<std::string> words_for(CLI::App& app, std::vector<std::string> words) {
  for (std::string& word : words) {
    if (word.size() > 2 && word[0] == '-' && word[1] != '-' && app.get_option_no_throw("-" + word) != nullptr)
      word.insert(0, "-");
    if (word.size() == 3 && word.starts_with("--")) word.erase(0, 1);
  }
  std::ranges::reverse(words);
  return words;
}

int dispatch(std::vector<std::string> words, std::optional<boinc::Log>& log) {
  CLI::App app{"fairfeed-boinc: a feeder for BOINC projects that gives each submitter their share",
               "fairfeed-boinc"};
  app.set_version_flag("-v,--version", "fairfeed-boinc " FAIRFEED_VERSION);
  app.require_subcommand(0, 1)->fallthrough()->footer(footer);
  BoincFlags flags;
  add_own_flags(app, flags);
  add_stock_flags(app, flags);
  CLI::App* check = app.add_subcommand(
      "check", "Test the project with these flags, and show who would get what; changes nothing");
  CLI::App* status = app.add_subcommand(
      "status", "Show each user's share, slots, jobs sent and backlog, and the jobs that no host takes");
  CLI::App* pause = app.add_subcommand("pause", "Stop feeding a user's jobs, also after a restart");
  CLI::App* resume = app.add_subcommand("resume", "Feed a paused user's jobs again");
  std::string user;
  for (CLI::App* command : {pause, resume}) command->add_option("USER", user, "The user's id")->required();
  const CLI::App* layout = app.add_subcommand("layout", "Print the segment's layout, as a file for --layout");
  for (CLI::App* command : {check, status})
    command->add_flag("--json", flags.json, "Print the result as JSON");
  help::Helpers helpers{app};

  try {
    app.parse(words_for(app, std::move(words)));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw text::InputError(text::printable(error.what()) + "; see fairfeed-boinc --help");
  }

  if (helpers.run(FAIRFEED_VERSION)) return exit_ok;
  if (*status) return show_status(flags) ? exit_ok : exit_not_running;
  if (*check) {
    check_project(flags);
  } else if (*pause || *resume) {
    set_paused(flags, user, pause->parsed());
  } else if (*layout) {
    const bool needs_project = flags.project || (!flags.layout.name && !flags.layout.program);
    const std::filesystem::path folder = needs_project ? boinc::Project::find(flags.project).folder : ".";
    os::write_all(STDOUT_FILENO, boinc::to_toml(boinc::find_layout(flags.layout, folder)));
  } else {
    feed_project(flags, log.emplace(debug_level(flags), text::says_in_json()));
  }
  return exit_ok;
}

int fail(std::optional<boinc::Log>& log, std::string_view message, int code) {
  if (message.starts_with(own_prefix)) message.remove_prefix(own_prefix.size());
  if (log) {
    log->write(boinc::Level::critical, message);
  } else {
    text::say("fairfeed-boinc: " + std::string{message});
  }
  return code;
}

}  // namespace
}  // namespace fairfeed::cli

int main(int argc, char** argv) try {
  using namespace fairfeed;
  std::optional<boinc::Log> log;
  try {
    os::ensure_standard_descriptors();
    return cli::dispatch({argv + 1, argv + argc}, log);
  } catch (const text::InputError& error) {
    return cli::fail(log, error.what(), cli::exit_bad_input);
  } catch (const boinc::DatabaseError& error) {
    return cli::fail(
        log,
        std::string{error.what()} +
            "; see that it is running, and <db_host>, <db_name>, <db_user> and <db_passwd> in config.xml",
        cli::exit_cannot_go_on);
  } catch (const std::exception& error) {
    return cli::fail(log, text::printable(error.what()), cli::exit_cannot_go_on);
  }
} catch (...) {
  return fairfeed::cli::exit_cannot_go_on;
}

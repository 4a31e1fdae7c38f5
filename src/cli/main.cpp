// Reads the command line, and turns what a command throws into a message and an exit code.
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <exception>
#include <string>
#include <system_error>

#include <CLI/CLI.hpp>

#include "cli/drain.h"
#include "cli/exit_code.h"
#include "cli/policy_check.h"
#include "cli/run.h"
#include "cli/say.h"
#include "text/display.h"
#include "text/input_error.h"
#include "worker/command_worker.h"

namespace fairfeed::cli {
namespace {

constexpr const char* run_footer =
    R"(A job file has the columns user and command, and may have id, priority, batch,
timeout and retries. Any other column is a label.

  user,command
  ann,gzip -k big.log
  bob,make test

Exit codes: 0 every job succeeded, 1 a job failed, 2 bad input or usage,
3 the run could not go on (a full disk), 130 Ctrl-C.)";

CLI::App* add_run(CLI::App& app, RunFlags& flags) {
  CLI::App* run = app.add_subcommand("run", "Run the jobs in some files, giving each user their share");
  run->add_option("JOBS", flags.files, "Job files: CSV, TSV or JSON Lines; - for standard input")
      ->type_name("FILE");
  run->add_option("-j,--jobs", flags.workers, "Jobs to run at once (default: one for each core)")
      ->type_name("N");
  run->add_option("--policy", flags.policy.policy,
                  "fair (default), round-robin, fifo, easy, or a policy file")
      ->type_name("POLICY");
  run->add_option("--limit", flags.policy.limits,
                  "Most of a resource in use at once; a job needs what its column says, else 1")
      ->type_name("RESOURCE=N")
      ->allow_extra_args(false);
  run->add_option("--share", flags.policy.shares, "A user's weight (default: 1); repeat for each user")
      ->type_name("USER=N")
      ->allow_extra_args(false);
  run->add_option("--burst", flags.policy.burst,
                  "Most jobs a newcomer gets before taking turns (default: 1000)")
      ->type_name("N");
  run->add_option("--charge", flags.policy.charge,
                  "What is shared out: jobs (default), runtime, or a numeric column")
      ->type_name("WHAT");
  run->add_option("--queue", flags.queue, "Keep the queue in this folder; the same command resumes it")
      ->type_name("DIR");
  run->add_flag("--dry-run", flags.dry_run, "Print the order, and run nothing");
  run->add_flag("--json", flags.json, "Print the result as JSON; jobs' output goes to standard error");
  run->footer(run_footer);
  return run;
}

// If one were closed, the next file to be opened, perhaps the queue, would get what is written to it.
void ensure_standard_descriptors() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(fd, F_GETFD) < 0 && ::open("/dev/null", O_RDWR) != fd)
      os::throw_errno("cannot open /dev/null");
  }
}

int dispatch(int argc, char** argv) {
  ensure_standard_descriptors();
  CLI::App app{"fairfeed: a fair job scheduler", "fairfeed"};
  app.set_version_flag("--version", "fairfeed " FAIRFEED_VERSION);
  app.require_subcommand(0, 1);

  RunFlags flags;
  const CLI::App* run_command = add_run(app, flags);

  std::string policy;
  CLI::App* policy_command = app.add_subcommand("policy", "Work with policy files")->require_subcommand(1);
  policy_command->add_subcommand("check", "Draw a policy's tree, or point at its first mistake")
      ->add_option("POLICY", policy, "A policy file, or fair, round-robin, fifo or easy")
      ->required()
      ->type_name("");

  std::string queue;
  bool under_bars = false;
  CLI::App* worker = app.add_subcommand(worker_command)->group("");
  worker->add_option("--queue", queue)->required();
  worker->add_flag("--under-bars", under_bars);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    std::string help = "fairfeed ";
    for (const CLI::App* command : app.get_subcommands()) help += command->get_name() + " ";
    throw text::InputError("fairfeed: " + text::printable(error.what()) + "; see " + help + "--help");
  }

  if (*run_command) return run(argv[0], RunOptions{flags});
  if (*policy_command) {
    check_policy(policy);
    return exit_ok;
  }
  if (*worker) {
    ::prctl(PR_SET_NAME, "fairfeed-worker");
    worker::run_commands(queue, under_bars);
    return exit_ok;
  }
  say(app.help());
  return exit_bad_input;
}

}  // namespace
}  // namespace fairfeed::cli

int main(int argc, char** argv) {
  using namespace fairfeed;
  try {
    return cli::dispatch(argc, argv);
  } catch (const text::InputError& error) {
    cli::say(error.what());
    return cli::exit_bad_input;
  } catch (const cli::Interrupted& interrupted) {
    return cli::exit_after_signal(interrupted.signal);
  } catch (const std::exception& error) {
    const auto* system = dynamic_cast<const std::system_error*>(&error);
    if (system != nullptr && system->code() == std::errc::broken_pipe) return cli::exit_after_signal(SIGPIPE);
    cli::say("fairfeed: " + text::printable(error.what()));
    return cli::exit_cannot_go_on;
  }
}

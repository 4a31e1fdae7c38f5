// Reads the command line, and turns what a command throws into a message and an exit code.
#include <unistd.h>

#include <csignal>
#include <exception>
#include <string>
#include <system_error>

#include <CLI/CLI.hpp>

#include "cli/add_repeated.h"
#include "cli/exit_code.h"
#include "cli/help/from_app.h"
#include "cli/policy_check.h"
#include "cli/proxy_arguments.h"
#include "cli/queue/arguments.h"
#include "cli/queue/session.h"
#include "cli/run.h"
#include "cli/trace/simulate.h"
#include "cli/trace/tune.h"
#include "fairfeed/queue.h"
#include "slurm/commands.h"
#include "text/display.h"
#include "text/input_error.h"
#include "text/say.h"
#include "worker/process.h"

namespace fairfeed::cli {
namespace {

constexpr const char* policy_help = "fair (default), balanced, round-robin, fifo, easy, or a policy file";

constexpr const char* run_footer =
    R"(A job file has the column command, and may have user, id, priority, batch, timeout,
retries, after and at. Any other column is a label, and a variable for the command.

  user,command
  ann,gzip -k big.log
  bob,make test

Exit codes: 0 every job succeeded, 1 a job failed, 2 bad input or usage,
3 the run could not go on (a full disk), 130 Ctrl-C.)";

constexpr const char* simulate_footer =
    R"(A trace is a table of each job's user, arrival and run time, the output of sacct -P or --json,
an accounting log of PBS, Torque or Grid Engine, an SWF log, or a workload described in TOML.
Any of them may be gzipped.

  fairfeed simulate month.sacct --limit cpus=512 --policy easy --policy fair)";

constexpr const char* tune_footer =
    R"(Metrics: mean_wait, median_wait, p99_wait, max_wait, finish and mean_bounded_slowdown,
each of all jobs or as METRIC:USER, light_METRIC or heavy_METRIC; makespan,
mean_user_wait and unfairness.

  fairfeed tune month.csv --policy lanes.toml --vary slow=10s,1m,5m --minimize p99_wait)";

void add_policy_flags(CLI::App& command, PolicyFlags& flags) {
  add_repeated(command, "--limit", "RESOURCE=N", flags.limits,
               "Most of a resource in use at once; a job needs what its column says, else 1");
  add_repeated(command, "--share", "USER=N", flags.shares,
               "A user's weight (default: 1); repeat for each user");
  command.add_option("--burst", flags.burst, "Most jobs a newcomer gets before taking turns (default: 1000)")
      ->type_name("N");
  command
      .add_option("--charge", flags.charge,
                  "What is shared out: jobs (default), runtime, work, or a numeric column")
      ->type_name("WHAT");
  command
      .add_option("--backfill", flags.backfill, "Who may pass a job that does not fit: off, bounded or easy")
      ->type_name("MODE");
}

CLI::App* add_run(CLI::App& app, RunFlags& flags) {
  CLI::App* run = app.add_subcommand("run", "Run the jobs in some files, giving each user their share");
  run->add_option("JOBS", flags.files, "Job files: CSV, TSV or JSON Lines; - for standard input")
      ->type_name("FILE");
  add_repeated(*run, "--commands", "FILE", flags.lists,
               "A plain list with one command on each line; - for standard input");
  run->add_option("-j,--jobs", flags.workers, "Jobs to run at once (default: one for each core)")
      ->type_name("N");
  run->add_option("--policy", flags.policy.policy, policy_help)->type_name("POLICY");
  add_policy_flags(*run, flags.policy);
  add_repeated(
      *run, "--has", "RESOURCE=N", flags.has,
      "What this machine has, like gpus=2 or gpus=auto; a job needs what its column of that name says");
  run->add_flag("--enforce", flags.enforce,
                "Keep each job to what it needs of the memory, cpus and gpus in --has");
  run->add_option("--queue", flags.queue,
                  "Keep the queue in this folder or postgresql:// URL; the same command resumes it")
      ->type_name("QUEUE");
  run->add_flag("--dry-run", flags.dry_run, "Print the order, and run nothing");
  run->add_flag("--json", flags.json, "Print the result as JSON; jobs' output goes to standard error");
  run->footer(run_footer);
  return run;
}

void add_trace_flags(CLI::App& command, TraceFlags& flags) {
  command.add_option("TRACE", flags.trace, "A history of jobs; - for standard input")->type_name("FILE");
  command
      .add_option("-j,--jobs", flags.workers, "Most jobs running at once (default: only the limits count)")
      ->type_name("N");
  add_repeated(command, "--machine", "RESOURCE=N,...", flags.machines,
               "A machine to run jobs on, like gpus=4,cpus=32; jobs=N limits its jobs; repeat for each");
  command.add_flag("--ignore-estimates", flags.ignore_estimates,
                   "Hide the trace's estimates and run times from the policy");
  command
      .add_option("--preempt", flags.preempt,
                  "Make every job preemptible, and lose this much of it at each stop")
      ->type_name("DURATION");
  add_policy_flags(command, flags.policy);
  add_repeated(command, "--column", "OURS=THEIRS", flags.columns,
               "Where the trace has a column, like user=groupId or runtime=latency:ms");
  command
      .add_option("--from", flags.from,
                  "Leave out the jobs that arrive before this date, or time from the start")
      ->type_name("TIME");
  command.add_option("--to", flags.to, "Leave out the jobs that arrive then or later")->type_name("TIME");
  command.add_flag("--json", flags.json, "Print the result as JSON");
}

CLI::App* add_simulate(CLI::App& app, SimulateFlags& flags) {
  CLI::App* command = app.add_subcommand("simulate", "See what policies would do with a history of jobs");
  add_repeated(*command, "--policy", "POLICY", flags.policies,
               std::string{policy_help} + "; repeat to compare");
  add_trace_flags(*command, flags);
  command
      ->add_option("--from-queue", flags.from_queue,
                   "In place of a trace, a queue's own history, beside what happened")
      ->type_name("QUEUE")
      ->excludes("TRACE", "--from", "--to");
  command->add_option("--since", flags.since, "How much of that history (default: 7d)")
      ->type_name("DURATION")
      ->needs("--from-queue");
  command->add_option("--jobs-out", flags.jobs_out, "Write when each job starts and ends")
      ->type_name("FILE.csv");
  command->add_option("--report", flags.report, "Write a page of charts")->type_name("FILE.html");
  return command->footer(simulate_footer);
}

CLI::App* add_tune(CLI::App& app, TuneFlags& flags) {
  CLI::App* command =
      app.add_subcommand("tune", "Find the numbers in a policy that suit a history of jobs best");
  command->add_option("--policy", flags.policy.policy, policy_help)->type_name("POLICY");
  add_repeated(*command, "--vary", "KEY=VALUES", flags.vary,
               "A key of the policy, and a list like 1,2,4 or 10s..60s:10s")
      ->required();
  command->add_option("--minimize", flags.minimize, "What should be lowest")->required()->type_name("METRIC");
  command->add_option("--split", flags.split, "The fraction of the jobs to choose on (default: 0.7)")
      ->type_name("N");
  command->add_option("-o,--out", flags.out, "Write the best policy here (default: NAME.tuned.toml)")
      ->type_name("FILE");
  add_trace_flags(*command, flags);
  command->get_option("TRACE")->required();
  return command->footer(tune_footer);
}

// Returns false if it has only printed the help or the version, as the command line asked.
bool parse(CLI::App& app, int argc, char** argv) try {
  app.parse(argc, argv);
  return true;
} catch (const CLI::Success& request) {
  app.exit(request);
  return false;
} catch (const CLI::ParseError& error) {
  std::string help = "fairfeed ";
  for (const CLI::App* command : app.get_subcommands()) help += command->get_name() + " ";
  // The flags of a program that has no -- before it are taken for ours.
  const bool lacks_dashes = argv[argc] == nullptr &&
                            std::find(argv, argv + argc, std::string_view{"--"}) == argv + argc &&
                            error.get_name() == "ExtrasError" && help == "fairfeed submit ";
  throw text::InputError("fairfeed: " + text::printable(text::without_password(error.what())) +
                         (lacks_dashes ? "; put -- before the command, or see " : "; see ") + help +
                         "--help");
}

int run_as_slurm(std::string_view name, const Words& arguments) {
  std::optional<Session> session;
  return slurm::run(name, arguments, [&]() -> client::Channel& {
    return session ? *session
                   : session.emplace(QueueFlags{}, name == "sbatch" ? Session::IfAbsent::create
                                                                    : Session::IfAbsent::refuse);
  });
}

void install_slurm_commands(const std::filesystem::path& folder) {
  slurm::install(folder);
  print("export PATH=" + text::shell_word(std::filesystem::canonical(folder).string()) + ":\"$PATH\"\n");
}

int dispatch(int argc, char** argv) {
  os::ensure_standard_descriptors();
  const std::string called = argc > 0 ? std::filesystem::path{argv[0]}.filename() : "";
  if (slurm::is_command(called)) return run_as_slurm(called, {argv + 1, argv + argc});
  if (argc == 2 && argv[1] == slurm::runner_command) return run_as_slurm(argv[1], {});

  CLI::App app{"fairfeed: a fair job scheduler", "fairfeed"};
  app.set_version_flag("--version", "fairfeed " FAIRFEED_VERSION);
  app.require_subcommand(0, 1);

  // Shell loops run `submit` many times, and defining the other commands would add a fifth to each run.
  if (argc > 1 && std::string_view{argv[1]} == "submit") {
    QueueCommands submit{app};
    return parse(app, submit.set_aside_command(argc, argv), argv) ? submit.run().value_or(exit_ok) : exit_ok;
  }

  RunFlags flags;
  const CLI::App* run_command = add_run(app, flags);

  SimulateFlags simulate_flags;
  const CLI::App* simulate_command = add_simulate(app, simulate_flags);
  TuneFlags tune_flags;
  const CLI::App* tune_command = add_tune(app, tune_flags);

  std::string policy;
  CLI::App* policy_command = app.add_subcommand("policy", "Work with policy files")->require_subcommand(1);
  policy_command->add_subcommand("check", "Draw a policy's tree, or point at its first mistake")
      ->add_option("POLICY", policy, "A policy file, or fair, balanced, round-robin, fifo or easy")
      ->required()
      ->type_name("");

  QueueCommands queue_commands{app, *policy_command};
  ProxyCommands proxy_commands{app};

  std::string slurm_folder;
  CLI::App* slurm_command = app.add_subcommand(
      "slurm-commands",
      "Put sbatch, srun, squeue and the like in a folder, and print the line that adds it to your PATH");
  slurm_command->add_option("DIR", slurm_folder, "The folder, which is made if need be")
      ->required()
      ->type_name("");

  help::Helpers helpers{app};

  worker::ProcessOptions process;
  CLI::App* worker = app.add_subcommand(worker::worker_command)->group("");
  worker->add_option("--queue", process.slots)->required();
  worker->add_flag("--under-bars", process.under_bars);
  worker->add_option("--spool", process.spool);
  worker->add_flag("--enforce", process.enforces);
  worker->add_option("--cgroup", process.cgroup);
  worker->add_option("--exec", process.program);
  help::add_log_format(*worker);

  if (!parse(app, queue_commands.set_aside_command(argc, argv), argv) || helpers.run(FAIRFEED_VERSION))
    return exit_ok;
  if (*run_command) return run_jobs(argv[0], RunOptions{flags});
  if (*simulate_command) {
    simulate_flags.words.assign(argv + 1, argv + argc);
    simulate(simulate_flags);
  }
  if (*tune_command) tune(tune_flags);
  if (const std::optional<int> code = queue_commands.run()) return *code;
  if (*policy_command) check_policy(policy);
  if (*slurm_command) install_slurm_commands(slurm_folder);
  proxy_commands.run();
  if (*worker) worker::run_jobs(process);
  if (!app.get_subcommands().empty()) return exit_ok;
  text::say(app.help());
  return exit_bad_input;
}

}  // namespace
}  // namespace fairfeed::cli

int main(int argc, char** argv) {
  using namespace fairfeed;
  try {
    return cli::dispatch(argc, argv);
  } catch (const text::InputError& error) {
    text::say(error.what(), text::Severity::error);
    return cli::exit_bad_input;
  } catch (const QueueError& error) {
    text::say_lines("fairfeed: " + std::string{error.what()}, text::Severity::error);
    return error.is_refusal() ? cli::exit_bad_input : cli::exit_cannot_go_on;
  } catch (const cli::Interrupted& interrupted) {
    return cli::exit_after_signal(interrupted.signal);
  } catch (const std::exception& error) {
    const auto* system = dynamic_cast<const std::system_error*>(&error);
    if (system != nullptr && system->code() == std::errc::broken_pipe) return cli::exit_after_signal(SIGPIPE);
    text::say("fairfeed: " + text::printable(error.what()), text::Severity::error);
    return cli::exit_cannot_go_on;
  }
}

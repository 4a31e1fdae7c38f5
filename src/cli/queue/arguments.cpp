#include "cli/queue/arguments.h"

#include <algorithm>
#include <span>

#include "cli/add_repeated.h"
#include "cli/help/from_app.h"

namespace fairfeed::cli {
namespace {

CLI::Option* word(CLI::App& command, const std::string& name, const std::string& type, Word& value,
                  const std::string& help) {
  return command
      .add_option_function<std::string>(
          name, [&value](const std::string& given) { value = given; }, help)
      ->type_name(type);
}

// Refuses a command that is given without `--`.
void add_command_after_dashes(CLI::App& command) {
  command
      .add_option_function<Words>(
          "COMMAND",
          [&command](const Words&) {
            // The value of an unknown flag ends up here too, and then that flag is the mistake.
            if (command.remaining_size() > 0) throw CLI::ExtrasError(command.remaining());
            throw CLI::ValidationError("put -- before the command");
          },
          "After --, a program and its arguments")
      ->type_name("");
}

}  // namespace

QueueCommands::QueueCommands(CLI::App& app, CLI::App& policy) {
  add_serve(app);
  add_submit(app);
  add_shell(app);
  add_schedules(app);
  add_work(app);
  add_pilot(app);
  add_machines(app);
  add_history(app);
  add_looking(app);
  add_changing(app);
  add_admin(app, policy);
  add_moving(app);
}

int QueueCommands::set_aside_command(int argc, char** argv) {
  const std::span all{argv, static_cast<std::size_t>(argc)};
  const auto dashes = std::ranges::find(all, std::string_view{"--"});
  const auto is = [&](std::string_view name) { return argc > 1 && all[1] == name; };
  if (dashes == all.end() || !(is("submit") || is("shell") || is("schedule") || is("pilot"))) return argc;
  flags_.command.assign(dashes + 1, all.end());
  return static_cast<int>(dashes - all.begin());
}

std::optional<int> QueueCommands::run() {
  for (const auto& [app, command] : commands_) {
    if (*app) return command(flags_);
  }
  return std::nullopt;
}

CLI::App& QueueCommands::add(CLI::App& parent, const std::string& name, const std::string& help,
                             Command command) {
  CLI::App& app = *parent.add_subcommand(name, help);
  commands_.emplace_back(&app, command);
  const std::string where = "Which queue";
  CLI::Option* folder =
      app.add_option("--queue", flags_.address.queue,
                     "Its folder, or a postgresql:// URL (default: $FAIRFEED_QUEUE, or your own)")
          ->type_name("QUEUE")
          ->group(where);
  if (command != serve && command != export_queue && command != import_queue) {
    app.add_option("--server", flags_.address.server,
                   "Its server, or several with commas (default: $FAIRFEED_SERVER)")
        ->type_name("URL")
        ->group(where)
        ->excludes(folder);
    word(app, "--token-file", "FILE", flags_.token_file,
         "A file with your token (default: the token in $FAIRFEED_TOKEN, or $FAIRFEED_TOKEN_FILE)")
        ->group(where);
    app.add_option("--cacert", flags_.address.cacert,
                   "The certificate to trust (default: $FAIRFEED_CACERT, or the system's)")
        ->type_name("FILE")
        ->group(where);
  }
  if (command != work && command != keep_pilots && command != open_shell)
    app.add_flag("--json", flags_.json, "Print the result as JSON");
  return app;
}

void QueueCommands::add_serve(CLI::App& app) {
  CLI::App& command = add(app, "serve", "Run a shared queue: its feeder, its workers and its API", serve);
  word(command, "--policy", "POLICY", flags_.policy,
       "A built-in policy or a file (default: the queue's last, or balanced)");
  word(command, "-j,--jobs", "N", flags_.workers,
       "Commands to run at once here; may be 0 (default: one for each core)");
  add_machine_flags(command);
  CLI::Option* listen =
      word(command, "--listen", "HOST:PORT", flags_.listen, "Also take requests over TCP, each with a token");
  CLI::Option* certificate =
      word(command, "--tls-cert", "FILE", flags_.tls_cert, "A certificate for that, in PEM")->needs(listen);
  certificate->needs(word(command, "--tls-key", "FILE", flags_.tls_key, "Its key")->needs(certificate));
  command.add_flag("--allow-plain", flags_.allow_plain, "Listen beyond this machine with no TLS")
      ->needs(listen);
  word(command, "--public-url", "URL", flags_.public_url,
       "Where browsers find that port, if by another name or through a proxy")
      ->needs(listen);
  command.add_flag("--run-others", flags_.run_others, "Though not root, run other people's commands, as you");
  add_repeated(command, "--open-label", "LABEL", flags_.open_labels,
               "Let users choose a label that the policy shares by");
  word(command, "--max-queued", "N", flags_.max_queued,
       "Most unfinished jobs of one user (default: as last time, or 10,000,000)");
  word(command, "--keep", "DURATION", flags_.keep,
       "How long a job and its logs are kept once it has ended (default: as last time, or 30d)");
  word(command, "--log-limit", "SIZE", flags_.log_limit,
       "Most of one attempt's output that is kept (default: 10M)");
  word(command, "--backoff", "DURATION", flags_.backoff,
       "The wait before a first retry; it doubles, up to an hour (default: 1s)");
  help::add_log_format(command);
}

void QueueCommands::add_work(CLI::App& app) {
  CLI::App& command = add(app, "work", "Run a queue's jobs on this machine", work);
  word(command, "-j,--jobs", "N", flags_.workers, "Jobs to run at once (default: one for each core)");
  word(command, "--exec", "PROGRAM", flags_.exec,
       "Take payloads, not commands, and run this with each as its standard input");
  add_repeated(command, "--handler", "NAME", flags_.handlers,
               "With --exec, take only the jobs of this handler");
  add_machine_flags(command);
  word(command, "--lease", "DURATION", flags_.lease,
       "Over HTTP or a database, how long a job goes on while this and the server are out of touch (default: "
       "15m, or as long as "
       "the job has run, up to a day; with --exec, 30s)");
  word(command, "--state", "DIR", flags_.state_folder,
       "Where it keeps track of its jobs (default: ~/.local/state/fairfeed-work, or for root "
       "/var/lib/fairfeed-work)");
  word(command, "--max-idle", "DURATION", flags_.max_idle, "Exit after this long with no job");
  word(command, "--max-time", "DURATION", flags_.max_time,
       "Exit within this time, and take no job that would outlast it");
  command.add_flag("--evictable", flags_.evictable, "At the first signal, give the jobs back and exit");
  help::add_log_format(command);
}

void QueueCommands::add_pilot(CLI::App& app) {
  CLI::App& command =
      add(app, "pilot", "Keep as many workers on a Slurm or Kubernetes cluster as the backlog needs",
          keep_pilots);
  command.footer(
      "Flags after -- go to sbatch, or to kubectl.\n\n"
      "  fairfeed pilot --on slurm --max 20 --has cpus=8 --connect https://login:7700 -- --partition=short");
  word(command, "--on", "CLUSTER", flags_.cluster, "slurm or kubernetes")->required();
  word(command, "--max", "N", flags_.most, "Most pilots at once, pending or running")->required();
  word(command, "--name", "POOL", flags_.name,
       "The name of these pilots, if there are several pools (default: that of --on)");
  add_repeated(command, "--has", "RESOURCE=N", flags_.has,
               "The size of a pilot, in cpus, memory and gpus (default: one CPU, and 2G for each)");
  word(command, "-j,--jobs", "N", flags_.workers,
       "Jobs that a pilot runs at once (default: one for each CPU)");
  word(command, "--max-time", "DURATION", flags_.max_time,
       "A pilot's time limit (default: 4h on Slurm, and none on Kubernetes)");
  word(command, "--max-idle", "DURATION", flags_.max_idle,
       "A pilot leaves after this long with no job (default: 1m)");
  word(command, "--connect", "URL", flags_.connect,
       "Where the cluster's machines reach the server (default: --server)");
  word(command, "--template", "FILE", flags_.pod_template,
       "On Kubernetes, a pod in YAML or JSON, whose first container has fairfeed");
  word(command, "--program", "PATH", flags_.program,
       "fairfeed's path there (default: the same as here on Slurm, and the PATH's on Kubernetes)");
  word(command, "--logs", "DIR", flags_.logs,
       "On Slurm, a shared folder for the pilots' messages (default: fairfeed-pilots in ~/.local/state, "
       "or as root in /var/lib)");
  word(command, "--exec", "PROGRAM", flags_.exec, "Have the pilots take payloads, as under work --exec");
  command.add_flag("--enforce", flags_.enforce,
                   "Keep each job to the memory, CPUs and GPUs that it asked for");
  word(command, "--interval", "DURATION", flags_.interval,
       "How often to look at the queue and the cluster (default: 10s)");
  help::add_log_format(command);
}

void QueueCommands::add_submit(CLI::App& app) {
  CLI::App& command = add(app, "submit", "Add jobs to a queue, and print their ids", submit);
  command.footer(
      "  fairfeed submit --need gpus=1 -- python train.py --epochs 3\n  fairfeed submit --batch sweep --file "
      "jobs.csv");
  add_job_flags(command);
  word(command, "--file", "JOBS", flags_.file,
       "A job file, which goes in whole or not at all; - for standard input");
  word(command, "--commands", "FILE", flags_.commands,
       "Likewise, a plain list with one command on each line");
  add_payload_flags(command);
  word(command, "--array", "INDEXES", flags_.array,
       "A job for each $FAIRFEED_ARRAY_INDEX, like 0-199, 1,5,9 or 0-99:10; add %8 for at most 8 at once")
      ->excludes("--file", "--commands", "--payload");
  command.add_flag("--dry-run", flags_.dry_run, "Say when the job would start, and submit nothing")
      ->excludes("--file", "--commands");
  command.add_flag("--wait", flags_.wait, "Print the job's output as it comes, and exit with its code")
      ->excludes("--dry-run", "--json");
  word(command, "--at", "TIME", flags_.at,
       "Not before this date (UTC with no zone), this long from now, or the next 22:00 here");
  add_repeated(command, "--after", "ID", flags_.after, "Not before that job has succeeded");
  add_repeated(command, "--after-any", "ID", flags_.after_any, "Not before that job has ended, in any way");
  add_repeated(command, "--after-batch", "BATCH", flags_.after_batch,
               "Not before all of your batch or array has succeeded");
  add_repeated(command, "--after-any-batch", "BATCH", flags_.after_any_batch,
               "Not before all of it has ended, in any way");
  word(command, "--key", "KEY", flags_.key, "The same key twice is one job");
  CLI::Option* unique = word(command, "--unique-key", "KEY", flags_.unique_key,
                             "Add nothing while a job with this key is unfinished")
                            ->excludes("--file", "--commands", "--array");
  word(command, "--debounce", "DURATION", flags_.debounce,
       "Instead wait this long, and replace a job with that key that is still waiting")
      ->needs(unique);
  word(command, "--sequence", "NAME", flags_.sequence,
       "A user's jobs of one sequence run one at a time, in order");
}

void QueueCommands::add_payload_flags(CLI::App& command) {
  word(command, "--payload", "DATA", flags_.payload,
       "Text for a program that takes jobs, as under work --exec");
  word(command, "--handler", "NAME", flags_.handler, "Only a worker that has this handler gets the payload")
      ->needs("--payload");
}

// These are the flags that `submit`, `shell` and `schedule add` share.
void QueueCommands::add_job_flags(CLI::App& command) {
  add_command_after_dashes(command);
  command.add_flag("--shell", flags_.shell, "The command is a line for sh");
  word(command, "--user", "USER", flags_.user, "Who is charged, if you may choose (default: you)");
  word(command, "--priority", "N", flags_.priority,
       "Among that user's jobs, a higher one goes first (default: 0)");
  word(command, "--batch", "BATCH", flags_.batch, "A name, to wait for or cancel them together");
  add_repeated(command, "--label", "NAME=VALUE", flags_.labels, "For the policy, or for yourself");
  add_repeated(command, "--need", "RESOURCE=N", flags_.needs,
               "What it needs of its worker, like gpus=1, gpus=0.5 or memory=8G");
  word(command, "--timeout", "DURATION", flags_.timeout, "End an attempt after this long");
  word(command, "--chdir", "DIR", flags_.folder,
       "Where it runs (default: here); '' for wherever its worker is");
  command
      .add_option_function<std::string>(
          "--env", [this](const std::string& given) { flags_.variables.push_back(given); },
          "Set a variable for it")
      ->type_name("NAME=VALUE")
      ->trigger_on_parse();
  command.add_flag("--no-env", flags_.no_env, "Do not give it your environment and umask");
  if (command.get_name() == "shell") return;
  word(command, "--retries", "N", flags_.retries, "Times to try again if it fails (default: 0)");
  word(command, "--backoff", "DURATION", flags_.backoff,
       "The wait before its first retry, which then doubles (default: the server's)");
  word(command, "--max-backoff", "DURATION", flags_.max_backoff,
       "The wait stops doubling here (default: 1h)");
  word(command, "--jitter", "PART", flags_.jitter,
       "Lengthen each wait by a random part, up to this, of itself (default: 0.25 with --backoff)");
  command.add_flag("--preemptible", flags_.preemptible,
                   "It may be stopped, and run again later, when a user far below their share is waiting");
  word(command, "--grace", "DURATION", flags_.grace,
       "When it is stopped, the time from SIGTERM to SIGKILL, up to an hour (default: 2s)");
  word(command, "--requeue-on", "CODE", flags_.requeue_on,
       "If it exits with this code, as after a checkpoint, queue it again with no retry spent");
  word(command, "--output", "FILE", flags_.output,
       "Write its output here, with no limit, in place of its log; %j is its id, and %a its index");
  word(command, "--on-end", "COMMAND", flags_.on_end,
       "A line for sh, to run when the job, or all the jobs, have ended in any way");
}

void QueueCommands::add_contents_flags(CLI::App& command, const std::string& which) {
  word(command, "--handler", "NAME", flags_.handler, which + " of this handler");
  word(command, "--label", "NAME=VALUE", flags_.label, which + " with this label");
}

void QueueCommands::add_machine_flags(CLI::App& command) {
  add_repeated(command, "--has", "RESOURCE=N", flags_.has,
               "What this machine has for jobs that --need it, like gpus=2 or gpus=auto (default: its cpus "
               "and memory)");
  word(command, "--name", "NAME", flags_.name,
       "This machine's name in `fairfeed workers` (default: its host name)");
  command.add_flag("--enforce", flags_.enforce,
                   "Keep each job to the memory, CPUs and GPUs that it asked for");
}

void QueueCommands::add_shell(CLI::App& app) {
  CLI::App& command = add(app, "shell", "Wait your turn, and open a terminal on a worker", open_shell);
  command.footer("  fairfeed shell --need gpus=1 --timeout 2h");
  add_job_flags(command);
}

void QueueCommands::add_schedules(CLI::App& app) {
  CLI::App& schedule = *app.add_subcommand("schedule", "Work with jobs that recur")->require_subcommand(1);
  CLI::App& adding =
      add(schedule, "add", "Submit a job at set times, or replace your schedule of that name", add_schedule);
  adding.footer("  fairfeed schedule add backup --cron '0 2 * * *' --zone Europe/Paris -- ./backup.sh");
  word(adding, "NAME", "", flags_.name, "Its name, which is also its jobs' batch")->required();
  word(adding, "--cron", "TIMES", flags_.cron,
       "Minute, hour, day, month and day of the week, as in a crontab")
      ->required();
  word(adding, "--zone", "ZONE", flags_.zone, "The time zone of those times (default: this machine's)");
  add_payload_flags(adding);
  add_job_flags(adding);
  add(schedule, "list", "List your schedules, or as an admin everyone's", list_schedules);
  CLI::App& removing =
      add(schedule, "remove", "Remove a schedule; a job that it has submitted goes on", remove_schedule);
  word(removing, "NAME", "", flags_.name, "Its name")->required();
  word(removing, "--user", "USER", flags_.user, "Whose it is, if you are an admin (default: yours)");
}

// A subcommand comes first in `commands_`, since its parent counts as given too.
void QueueCommands::add_machines(CLI::App& app) {
  word(add(app, "ps", "List what is running and waiting, for all users", show_activity), "--limit", "N",
       flags_.limit, "About how many queued jobs to show, and as many held ones (default: 20)");
  CLI::App& workers =
      add(app, "workers", "List the machines, or drain one, resume it or declare it dead", list_workers);
  const auto parent = commands_.back();
  commands_.pop_back();
  for (CLI::App* command :
       {&add(workers, "drain", "Give it no more jobs; those that are running go on", drain_worker),
        &add(workers, "resume", "Give it jobs again", resume_worker),
        &add(workers, "dead", "Queue its jobs again now, and give it no more", declare_dead)})
    word(*command, "NAME", "", flags_.name, "As `fairfeed workers` shows it")->required();
  commands_.push_back(parent);
}

void QueueCommands::add_history(CLI::App& app) {
  CLI::App& events = add(app, "events", "Print each change of a job's state, in order", show_events);
  events.add_flag("-f,--follow", flags_.follow, "Go on as they happen");
  word(events, "--after", "NUMBER", flags_.after_id,
       "Go on after this event (default: from the start, or with --follow from now)");
  word(events, "--user", "USER", flags_.user, "Only this user's");
  word(events, "--batch", "BATCH", flags_.batch, "Only this batch's");

  CLI::App& usage =
      add(app, "usage", "Report the GPU-hours, CPU-hours, jobs and waits of a period", show_usage);
  word(usage, "--since", "TIME", flags_.since,
       "A date (UTC with no zone), or a time ago like 30d (default: the start)");
  word(usage, "--until", "TIME", flags_.until, "Likewise; a day or a month is included (default: now)");
  add_repeated(usage, "--by", "WHAT", flags_.by,
               "user (default), team, batch, month or day; repeat to combine");
  word(usage, "--user", "USER", flags_.user, "Only this user's");
  usage.add_flag("--csv", flags_.csv, "Print the result as CSV")->excludes("--json");
}

void QueueCommands::add_looking(CLI::App& app) {
  CLI::App& status = add(app, "status", "Show each user's share, service and jobs", show_queue);
  status.add_flag("--watch", flags_.watch, "Again each second");
  word(status, "--user", "USER", flags_.user, "Only this user");
  word(status, "--limit", "N", flags_.limit, "Most users to show, the busiest first (default: 50)");
  word(status, "--offset", "N", flags_.offset, "Leave out the first so many");

  add(app, "dashboard", "Print a link that signs you in to the dashboard", show_link);

  CLI::App& jobs = add(app, "jobs", "List jobs, oldest first", list_jobs);
  word(jobs, "--user", "USER", flags_.user, "Only this user's");
  word(jobs, "--batch", "BATCH", flags_.batch, "Only this batch's");
  add_contents_flags(jobs, "Only those");
  word(jobs, "--state", "STATE", flags_.state, "held, queued, running, done, failed or cancelled");
  word(jobs, "--limit", "N", flags_.limit, "Most to show (default: 100)");
  word(jobs, "--after", "ID", flags_.after_id, "Go on after this one");

  CLI::App& logs = add(app, "logs", "Print a job's output", show_logs);
  logs.add_flag("-f,--follow", flags_.follow, "Go on until the job ends");
  word(logs, "-n,--tail", "N", flags_.tail, "Only the last so many lines");
  word(logs, "--attempt", "N", flags_.attempt, "Of that attempt (default: the latest)");
  logs.add_flag("--result", flags_.result, "Print what it returned instead")
      ->excludes("--follow", "--tail", "--attempt");
  for (CLI::App* command :
       {&logs, &add(app, "why", "Say what holds a job, and when it should start", show_why)}) {
    command->add_option("JOB", flags_.ids, "Its id")->required()->expected(1)->type_name("");
  }
}

void QueueCommands::add_changing(CLI::App& app) {
  CLI::App& wait = add(app, "wait", "Wait for jobs to end; exit with 1 if any did not succeed", await_jobs);
  CLI::App& cancel = add(app, "cancel", "Cancel jobs, and stop those that are running", cancel_jobs);
  CLI::App& boost = add(app, "boost", "Put jobs first among their user's", boost_jobs);
  CLI::App& retry = add(app, "retry", "Queue failed jobs again", retry_jobs);
  CLI::App& requeue =
      add(app, "requeue", "Stop running jobs and queue them again, with no retry spent", requeue_jobs);
  CLI::App& signal = add(app, "signal", "Send a signal to running jobs", signal_jobs);
  word(signal, "-s,--signal", "SIGNAL", flags_.signal, "Its name, like USR1, or its number")->required();
  signal.add_flag("--all", flags_.to_all, "To all of each job's processes, and not only to its first");
  CLI::App& deleting =
      add(app, "delete", "Cancel jobs, and delete them with their logs and results", delete_jobs);
  for (CLI::App* command : {&wait, &cancel, &boost, &retry, &requeue, &signal, &deleting}) {
    command->add_option("JOB", flags_.ids, "Their ids")->type_name("");
    word(*command, "--batch", "BATCH", flags_.batch, "All of this batch");
    word(*command, "--user", "USER", flags_.user, "All of this user");
    add_contents_flags(*command, "All those");
  }
  word(wait, "--timeout", "DURATION", flags_.timeout, "Give up after this long, and exit with 124");
  word(boost, "--priority", "N", flags_.priority,
       "To this priority (default: above all that the user has waiting)");
  retry.add_flag("--cancelled", flags_.cancelled, "Also those of the batch or user that were cancelled");
}

void QueueCommands::add_admin(CLI::App& app, CLI::App& policy) {
  for (CLI::App* command :
       {&add(app, "pause", "Start no more jobs; those that are running go on", pause_queue),
        &add(app, "resume", "End a pause", resume_queue)}) {
    word(*command, "--user", "USER", flags_.user, "Only for this user");
    add_contents_flags(*command, "Only for the jobs");
  }
  CLI::App& share = add(app, "share", "Set a user's share, labels, cap or rate, at once", set_share);
  word(share, "USER", "", flags_.user, "Their name")->required();
  word(share, "N", "", flags_.share, "Their weight; most have 1");
  add_repeated(share, "--label", "NAME=VALUE", flags_.labels,
               "Give their unfinished and future jobs this label, like team=physics; no value takes it away");
  word(share, "--max-running", "N", flags_.max_running, "Most jobs of theirs that run at once");
  word(share, "--rate", "RATE", flags_.rate, "Most jobs of theirs that start in a period, like 100/m");
  add_repeated(share, "--unset", "WHAT", flags_.unset, "Take away their share, labels, max-running or rate");

  word(add(policy, "apply", "Put a policy in force on a queue", apply_policy), "POLICY", "", flags_.policy,
       "A policy file, or a built-in one")
      ->required();
  add(policy, "show", "Print the policy in force on a queue", show_policy);

  CLI::App& token =
      *app.add_subcommand("token", "Work with the tokens that callers over TCP need")->require_subcommand(1);
  CLI::App& create = add(token, "create", "Make a token, and print it", create_token);
  word(create, "--role", "ROLE", flags_.role, "user, worker or admin")->required();
  word(create, "--user", "USER", flags_.user, "Whose it is");
  word(create, "--account", "ACCOUNT", flags_.account,
       "The Unix account that its commands run as under root (default: nobody)");
  CLI::Option* any_user =
      create.add_flag("--any-user", flags_.any_user, "It is an application's, and may choose who is charged");
  word(create, "--db-role", "ROLE", flags_.db_role,
       "The jobs that this PostgreSQL role submits by SQL are the token's own")
      ->needs(any_user);
  add(token, "list", "List the tokens", list_tokens);
  add(token, "revoke", "End a token, at once", revoke_token)
      .add_option("ID", flags_.ids, "As `token list` shows it")
      ->required()
      ->expected(1)
      ->type_name("");
}

void QueueCommands::add_moving(CLI::App& app) {
  CLI::App& exporting =
      add(app, "export", "Write a whole queue to one file, even while it is served", export_queue);
  word(exporting, "FILE", "", flags_.file, "The file (default: standard output)");
  exporting.add_flag("--salvage", flags_.salvage, "Save what can be read of a damaged queue in a folder");
  word(add(app, "import", "Fill a new queue from such a file", import_queue), "FILE", "", flags_.file,
       "The file, which may be gzipped (default: standard input)");
}

}  // namespace fairfeed::cli

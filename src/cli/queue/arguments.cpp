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

constexpr const char* has_help =
    "What this machine has for jobs that --need it, like gpus=2 (default: its cpus and memory)";

}  // namespace

QueueCommands::QueueCommands(CLI::App& app, CLI::App& policy) {
  add_serve(app);
  add_submit(app);
  add_work(app);
  add_looking(app);
  add_changing(app);
  add_admin(app, policy);
  add_moving(app);
}

int QueueCommands::set_aside_command(int argc, char** argv) {
  const std::span all{argv, static_cast<std::size_t>(argc)};
  const auto dashes = std::ranges::find(all, std::string_view{"--"});
  if (dashes == all.end()) return argc;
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
         "A file with your token (default: the token in $FAIRFEED_TOKEN)")
        ->group(where);
    app.add_option("--cacert", flags_.address.cacert,
                   "The certificate to trust (default: $FAIRFEED_CACERT, or the system's)")
        ->type_name("FILE")
        ->group(where);
  }
  if (command != work) app.add_flag("--json", flags_.json, "Print the result as JSON");
  return app;
}

void QueueCommands::add_serve(CLI::App& app) {
  CLI::App& command = add(app, "serve", "Run a shared queue: its feeder, its workers and its API", serve);
  word(command, "--policy", "POLICY", flags_.policy,
       "A built-in policy or a file (default: the queue's last, or balanced)");
  word(command, "-j,--jobs", "N", flags_.workers,
       "Commands to run at once here; may be 0 (default: one for each core)");
  add_repeated(command, "--has", "RESOURCE=N", flags_.has, has_help);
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
  add_repeated(command, "--has", "RESOURCE=N", flags_.has, has_help);
  word(command, "--lease", "DURATION", flags_.lease,
       "Over HTTP or a database, how long the server waits if this falls silent (default: 30s)");
  help::add_log_format(command);
}

void QueueCommands::add_submit(CLI::App& app) {
  CLI::App& command = add(app, "submit", "Add jobs to a queue, and print their ids", submit);
  command.footer(
      "  fairfeed submit --need gpus=1 -- python train.py --epochs 3\n  fairfeed submit --batch sweep --file "
      "jobs.csv");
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
  word(command, "--file", "JOBS", flags_.file,
       "A job file, which goes in whole or not at all; - for standard input");
  word(command, "--payload", "DATA", flags_.payload,
       "Text for a program that takes jobs, as under work --exec");
  command.add_flag("--dry-run", flags_.dry_run, "Say when the job would start, and submit nothing")
      ->excludes("--file");
  command.add_flag("--shell", flags_.shell, "The command is a line for sh");
  word(command, "--user", "USER", flags_.user, "Who is charged, if you may choose (default: you)");
  word(command, "--priority", "N", flags_.priority,
       "Among that user's jobs, a higher one goes first (default: 0)");
  word(command, "--batch", "BATCH", flags_.batch, "A name, to wait for or cancel them together");
  add_repeated(command, "--label", "NAME=VALUE", flags_.labels, "For the policy, or for yourself");
  add_repeated(command, "--need", "RESOURCE=N", flags_.needs,
               "What it needs of its worker, like gpus=1 or memory=8G");
  word(command, "--at", "TIME", flags_.at, "Not before this date, or this long from now");
  add_repeated(command, "--after", "ID", flags_.after, "Not before that job has succeeded");
  word(command, "--key", "KEY", flags_.key, "The same key twice is one job");
  word(command, "--timeout", "DURATION", flags_.timeout, "End an attempt after this long");
  word(command, "--retries", "N", flags_.retries, "Times to try again if it fails (default: 0)");
  command.add_flag("--preemptible", flags_.preemptible,
                   "It may be stopped, and run again later, when a user far below their share is waiting");
  word(command, "--grace", "DURATION", flags_.grace,
       "When it is stopped, the time from SIGTERM to SIGKILL, up to an hour (default: 2s)");
  word(command, "--chdir", "DIR", flags_.folder,
       "Where it runs (default: here); '' for wherever its worker is");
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
  word(jobs, "--state", "STATE", flags_.state, "held, queued, running, done, failed or cancelled");
  word(jobs, "--limit", "N", flags_.limit, "Most to show (default: 100)");
  word(jobs, "--after", "ID", flags_.after_id, "Go on after this one");

  CLI::App& logs = add(app, "logs", "Print a job's output", show_logs);
  logs.add_flag("-f,--follow", flags_.follow, "Go on until the job ends");
  word(logs, "--attempt", "N", flags_.attempt, "Of that attempt (default: the latest)");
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
  for (CLI::App* command : {&wait, &cancel, &boost, &retry, &requeue}) {
    command->add_option("JOB", flags_.ids, "Their ids")->type_name("");
    word(*command, "--batch", "BATCH", flags_.batch, "All of this batch");
    word(*command, "--user", "USER", flags_.user, "All of this user");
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
  }
  CLI::App& share = add(app, "share", "Set a user's share, at once", set_share);
  word(share, "USER", "", flags_.user, "Their name")->required();
  word(share, "N", "", flags_.share, "Their weight; most have 1");
  add_repeated(share, "--label", "NAME=VALUE", flags_.labels,
               "Give their jobs this label from now on, like team=physics; no value takes it away");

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
  create.add_flag("--any-user", flags_.any_user, "It is an application's, and may choose who is charged");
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

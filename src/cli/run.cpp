#include "cli/run.h"

#include <system_error>
#include <utility>

#include <fmt/core.h>

#include "cli/bars.h"
#include "cli/exit_code.h"
#include "cli/input.h"
#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/summary.h"
#include "os/folder.h"
#include "policy/unused.h"
#include "run/run.h"
#include "store/folder.h"
#include "store/lock.h"
#include "store/queue.h"
#include "text/display.h"
#include "text/input_error.h"
#include "text/json.h"
#include "text/numbers.h"
#include "text/say.h"
#include "worker/process.h"

namespace fairfeed::cli {
namespace {

[[noreturn]] void refuse_queue(const std::string& folder, std::string_view cause) {
  throw text::InputError(
      fmt::format("fairfeed: --queue {}: {}", text::printable(text::without_password(folder)), cause));
}

bool is_in_a_database(const RunFlags& flags) { return store::is_url(flags.queue.value_or("")); }

// Returns the folder for the workers' slots. It also holds the queue, unless that is in PostgreSQL.
os::Folder folder_for(const RunFlags& flags) {
  if (!flags.queue || is_in_a_database(flags)) return os::Folder::temporary();
  try {
    return os::Folder::at(*flags.queue);
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::no_space_on_device) throw;
    refuse_queue(*flags.queue, error.code().message() + "; name a folder that you can write to");
  }
}

// Returns the queue's name without any password, or an empty string if the queue will be deleted.
std::string name_to_show(const RunFlags& flags, const os::Folder& folder) {
  if (is_in_a_database(flags)) return text::without_password(flags.queue.value_or(""));
  return folder.is_kept() ? folder.path() : "";
}

void keep_queue(const RunFlags& flags, os::Folder& folder) {
  if (!is_in_a_database(flags)) folder.keep();
}

void warn_of_unused(store::Database& queue, const PolicyOptions& options) {
  warn_of_bounds(options.spec);
  policy::UnusedNames unused{options.spec};
  std::map<std::string, double> jobless = options.shares;
  store::for_each_stream(queue, [&](const std::vector<std::string>& keys, bool has_jobs) {
    for (const std::string& key : keys) jobless.erase(key);
    if (has_jobs) unused.see(keys);
  });
  for (const auto& [user, share] : jobless) text::say(policy::warning_of_jobless(user));
  for (const std::string& warning : unused.warnings()) text::say(warning);
}

std::unique_ptr<run::Run> load(store::Database& queue, const RunOptions& options, os::Signals& signals) {
  auto loaded = std::make_unique<run::Run>(
      queue, queue::RunSettings{options.policy.spec, options.machine.has}, options.workers);
  for (const std::vector<std::string>* paths : {&options.flags.files, &options.flags.lists}) {
    for (const std::string& path : *paths) {
      Input input{path, &signals};
      loaded->read({.name = input.name(),
                    .read = [&](std::span<char> buffer) { return input.read(buffer); },
                    .is_a_list = paths == &options.flags.lists});
    }
  }
  const auto [added, known, unlisted] = loaded->commit();
  if (known > 0)
    text::say(fmt::format("fairfeed: the queue had {} of these jobs already; {} new",
                          text::format_count(known), text::format_count(added)));
  if (unlisted > 0 && options.flags.has_files())
    text::say(fmt::format("fairfeed: the queue also has {} from before; any that are unfinished run too",
                          text::format_count(unlisted, "other job")));
  warn_of_unused(queue, options.policy);
  return loaded;
}

// Implements --dry-run. It works on a temporary copy, so the real queue does not change.
void print_order(const RunOptions& options, os::Signals& signals) {
  const os::Folder scratch = os::Folder::temporary();
  store::Database queue = store::open_scratch_queue(scratch.path(), options.flags.queue.value_or(""));
  const std::unique_ptr<run::Run> loaded = load(queue, options, signals);
  if (options.policy.spec.charges_runtime() || loaded->depends_on_timing())
    text::say("fairfeed: run times are not known yet, so this is the order if all jobs take equally long");
  BufferedOutput output;
  text::JsonWriter json{text::JsonWriter::Style::spaced};
  json.begin_object().key("order").begin_array();
  loaded->dry_run([&](std::span<const job::Launch> launches) {
    heed(signals);
    for (const job::Launch& launch : launches) {
      const std::string& id = launch.id;
      const job::Work& work = launch.work;
      output.write(options.flags.json ? json.new_line(2)
                                            .begin_object()
                                            .member("id", id)
                                            .member("user", work.user)
                                            .member("command", work.command)
                                            .end_object()
                                            .take()
                                      : fmt::format("{}\t{}\t{}\n", text::printable(work.user),
                                                    text::printable(id), text::printable(work.command)));
    }
  });
  if (options.flags.json) output.write(json.new_line().end_array().end_object().take() + '\n');
  output.flush();
}

run::Drained drain(std::unique_ptr<run::Run> loaded, store::Database& queue,
                   const std::filesystem::path& folder, const RunOptions& options, os::Signals& signals) {
  std::optional<Bars> bars;
  if (Bars::wanted(options))
    loaded->watch(std::bind_front(&Bars::count, &bars.emplace(options, folder, store::count_users(queue))));
  worker::ProcessOptions process = enforcing(options.flags.enforce);
  process.slots = folder;
  process.under_bars = bars.has_value();
  warn_of_idle_gpus(options.machine, options.workers);
  worker::PoolOptions pool = worker::pool_of(process, options.workers);
  pool.output_to_stderr = options.flags.json;
  return loaded->drain(folder, pool, options.machine.watched_gpus, signals,
                       [&] { return bars ? bars->draw() : os::Clock::time_point::max(); });
}

int run_and_report(std::unique_ptr<run::Run> loaded, store::Database& queue, os::Folder& folder,
                   const RunOptions& options, os::Signals& signals) {
  const auto start = os::Clock::now();
  const run::Drained drained = drain(std::move(loaded), queue, folder.path(), options, signals);
  const Summary summary{queue, options, std::chrono::floor<core::Duration>(os::Clock::now() - start)};
  const bool unfinished = summary.total().left() > 0;
  if (unfinished) keep_queue(options.flags, folder);
  options.flags.json ? summary.print_json(drained.counts, name_to_show(options.flags, folder))
                     : summary.print_text();
  const PolicyFlags& asked = options.flags.policy;
  if (!asked.policy && !asked.charge && !options.flags.json &&
      std::cmp_greater(summary.total().jobs, 2 * options.workers))
    suggest_balanced(summary.mean_runtimes());
  if (unfinished) return drained.signal != 0 ? exit_after_signal(drained.signal) : exit_cannot_go_on;
  return summary.total().failed > 0 ? exit_job_failed : exit_ok;
}

}  // namespace

int run_jobs(const std::string& program, const RunOptions& options) {
  const RunFlags& flags = options.flags;
  store::check_queue_name("--queue", flags.queue.value_or(""));
  if (!flags.has_files() && !store::holds_a_queue(*flags.queue)) {
    refuse_queue(*flags.queue, "there is no queue here to resume; name a job file too");
  }
  os::Signals signals = watch_signals();
  if (flags.dry_run) {
    print_order(options, signals);
    return exit_ok;
  }

  os::Folder folder = folder_for(flags);
  const std::string name = is_in_a_database(flags) ? flags.queue.value_or("") : folder.path().string();
  if (flags.queue && !is_in_a_database(flags)) store::warn_if_on_a_network(name);
  std::optional<store::QueueLock> held = store::QueueLock::for_a_run(name);
  if (!held) {
    keep_queue(flags, folder);
    refuse_queue(name, "another fairfeed is using this queue; let it finish, or name another");
  }
  store::Database& queue = held->database();
  std::unique_ptr<run::Run> loaded = load(queue, options, signals);
  if (flags.queue) keep_queue(flags, folder);

  int code = exit_cannot_go_on;
  try {
    code = run_and_report(std::move(loaded), queue, folder, options, signals);
  } catch (const std::exception& error) {
    keep_queue(flags, folder);
    text::say("fairfeed: " + text::printable(error.what()));
  }
  if (code > exit_job_failed) {
    text::say("fairfeed: stopped early, and no job is lost. To carry on, run this here:\n  " +
              text::printable(options.resume_command(program, name_to_show(flags, folder))));
  }
  return code;
}

}  // namespace fairfeed::cli

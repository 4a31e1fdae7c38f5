#include "cli/run.h"

#include <system_error>

#include <fmt/core.h>

#include "cli/drain.h"
#include "cli/dry_run.h"
#include "cli/exit_code.h"
#include "cli/interrupt.h"
#include "cli/load.h"
#include "cli/queue/folder.h"
#include "cli/queue/held.h"
#include "cli/say.h"
#include "cli/summary.h"
#include "os/folder.h"
#include "store/queue.h"
#include "text/display.h"
#include "text/input_error.h"

namespace fairfeed::cli {
namespace {

[[noreturn]] void refuse_queue(const std::string& folder, std::string_view cause) {
  throw text::InputError(
      fmt::format("fairfeed: --queue {}: {}", text::printable(text::without_password(folder)), cause));
}

bool is_in_a_database(const RunFlags& flags) { return store::is_url(flags.queue.value_or("")); }

// For the slots, and for the queue unless that is in a database.
os::Folder folder_for(const RunFlags& flags) {
  if (!flags.queue || is_in_a_database(flags)) return os::Folder::temporary();
  try {
    return os::Folder::at(*flags.queue);
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::no_space_on_device) throw;
    refuse_queue(*flags.queue, error.code().message() + "; name a folder that you can write to");
  }
}

// Empty if it is not kept.
std::string name_to_show(const RunFlags& flags, const os::Folder& folder) {
  if (is_in_a_database(flags)) return text::without_password(flags.queue.value_or(""));
  return folder.is_kept() ? folder.path() : "";
}

void keep_queue(const RunFlags& flags, os::Folder& folder) {
  if (!is_in_a_database(flags)) folder.keep();
}

int run_and_report(store::Database& queue, os::Folder& folder, const RunOptions& options,
                   os::Signals& signals) {
  const auto start = os::Clock::now();
  const Drained drained = drain(queue, folder.path(), options, signals);
  const Summary summary{queue, options, std::chrono::floor<core::Duration>(os::Clock::now() - start)};
  const bool unfinished = summary.total().left() > 0;
  if (unfinished) keep_queue(options.flags, folder);
  options.flags.json ? summary.print_json(drained.counts, name_to_show(options.flags, folder))
                     : summary.print_text();
  if (unfinished) return drained.stopped_with;
  return summary.total().failed > 0 ? exit_job_failed : exit_ok;
}

}  // namespace

int run(const std::string& program, const RunOptions& options) {
  const RunFlags& flags = options.flags;
  check_queue_name("--queue", flags.queue.value_or(""));
  if (flags.files.empty() && !store::holds_a_queue(*flags.queue)) {
    refuse_queue(*flags.queue, "there is no queue here to resume; name a job file too");
  }
  os::Signals signals = watch_signals();
  if (flags.dry_run) {
    dry_run(options, signals);
    return exit_ok;
  }

  os::Folder folder = folder_for(flags);
  const std::string name = is_in_a_database(flags) ? flags.queue.value_or("") : folder.path().string();
  if (flags.queue && !is_in_a_database(flags)) warn_if_on_a_network(name);
  std::optional<HeldQueue> held = HeldQueue::for_a_run(name);
  if (!held) {
    keep_queue(flags, folder);
    refuse_queue(name, "another fairfeed is using this queue; let it finish, or name another");
  }
  store::Database& queue = held->database();
  load_jobs(queue, options, signals);
  if (flags.queue) keep_queue(flags, folder);

  int code = exit_cannot_go_on;
  try {
    code = run_and_report(queue, folder, options, signals);
  } catch (const std::exception& error) {
    keep_queue(flags, folder);
    say("fairfeed: " + text::printable(error.what()));
  }
  if (code > exit_job_failed) {
    say("fairfeed: stopped early, and no job is lost. To carry on, run this here:\n  " +
        text::printable(options.resume_command(program, name_to_show(flags, folder))));
  }
  return code;
}

}  // namespace fairfeed::cli

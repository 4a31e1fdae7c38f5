// `fairfeed export` and `import`
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fmt/core.h>
#include <fmt/ranges.h>

#include "cli/flag.h"
#include "cli/input.h"
#include "cli/interrupt.h"
#include "cli/output.h"
#include "cli/queue/session.h"
#include "client/address.h"
#include "job/spool.h"
#include "os/folder.h"
#include "os/local_socket.h"
#include "queue/options.h"
#include "store/archive.h"
#include "store/folder.h"
#include "store/lock.h"
#include "store/queue.h"
#include "text/input_error.h"
#include "text/numbers.h"
#include "text/say.h"
#include "workload/gunzip.h"

namespace fairfeed::cli {
namespace {

// Only a server of this same folder can take over the jobs that the last one left running.
void warn_of_orphans(const std::string& queue) {
  const std::filesystem::path folder = queue::spool_in(queue);
  std::error_code absent;
  if (!std::filesystem::exists(folder, absent) || os::connect_to(client::socket_in(queue))) return;
  const job::Spool spool{folder};
  const auto count = std::ranges::count_if(
      spool.entries(), [&](const job::Spool::Entry& entry) { return !spool.outcome_of(entry.id); });
  if (count == 0) return;
  text::say(text::printable(
                fmt::format("fairfeed: this queue's last server left {} running, which a copy of the queue "
                            "would run again; before you serve a copy, end them by removing the folder {}",
                            text::format_count(count, "job"), folder.string())),
            text::Severity::warning);
}

// Refuses to guess when $FAIRFEED_SERVER is set, because the other commands would then use a different queue.
std::string queue_to_move(const QueueFlags& flags) {
  if (flags.address.queue.empty() && !client::resolved({}).server.empty()) {
    throw text::InputError(
        "fairfeed: FAIRFEED_SERVER is set, but a queue cannot be moved through its server; name its folder "
        "or "
        "database with --queue");
  }
  return queue_named(flags);
}

template <class Read, class Write>
void pump(const Read& read, const Write& write) {
  std::string buffer(std::size_t{1} << 20U, '\0');
  while (const std::size_t count = read(buffer)) write(std::string_view{buffer}.substr(0, count));
}

void unpack(Input& input, const std::filesystem::path& to) try {
  const workload::ReadBytes read = [&](std::span<char> buffer) { return input.read(buffer); };
  std::string start;
  for (char byte = 0; start.size() < workload::gzip_signature.size() && read({&byte, 1}) > 0;) start += byte;
  const os::Descriptor copy = os::open_file(to, O_WRONLY | O_CREAT);
  const auto write = [&](std::string_view bytes) { os::write_all(copy.get(), bytes); };
  if (start == workload::gzip_signature) return pump(workload::gunzip(start, read), write);
  write(start);
  pump(read, write);
} catch (const workload::DamagedGzip& error) {
  throw text::InputError(text::printable(fmt::format("{}: {}", input.name(), error.what())));
}

// Returns what `export --json` prints.
Json salvage(const std::string& queue, const std::filesystem::path& scratch, const store::Pulse& pulse) {
  if (store::is_url(queue))
    throw text::InputError(
        "fairfeed: --salvage is for a queue in a folder; mend a database with PostgreSQL's own tools");
  const std::optional<os::FileLock> sole_use = store::take_sole_use(queue);
  if (!sole_use) refuse_flag("--queue", queue, "a fairfeed is serving or running this queue; stop it first");
  const auto [jobs, salvaged] = store::salvage_archive(queue, scratch, pulse);
  if (salvaged.damaged.empty()) text::say("fairfeed: every row could be read, so nothing is lost");
  if (!salvaged.damaged.empty())
    text::say(
        fmt::format("fairfeed: some rows are lost from these tables: {}", fmt::join(salvaged.damaged, ", ")),
        text::Severity::warning);
  if (salvaged.lost > 0)
    text::say("fairfeed: lost at least " + text::format_count(salvaged.lost, "job"), text::Severity::warning);
  if (salvaged.failed > 0) {
    text::say(
        fmt::format("fairfeed: marked {} as failed, as what became of them is not known; `fairfeed jobs "
                    "--state failed` lists them",
                    text::format_count(salvaged.failed, "job")),
        text::Severity::warning);
  }
  return {
      {"jobs", jobs}, {"damaged", salvaged.damaged}, {"lost", salvaged.lost}, {"failed", salvaged.failed}};
}

}  // namespace

int export_queue(const QueueFlags& flags) {
  const std::string queue = queue_to_move(flags);
  const bool to_stdout = flags.file.value_or("-") == "-";
  if (to_stdout && (flags.json || ::isatty(STDOUT_FILENO) != 0))
    throw text::InputError("fairfeed: name a file to export to, or send standard output to one");
  if (!store::holds_a_queue(queue)) refuse_flag("--queue", queue, "there is no queue here that you may read");
  if (!to_stdout) refuse_if_same("export", flags.file.value_or(""), store::archive_in(queue));

  os::Signals signals = watch_signals();
  ::umask(S_IRWXG | S_IRWXO);  // the archive holds every user's commands and logs
  OutputFile output{"export", to_stdout ? "/dev/stdout" : flags.file.value_or("")};
  const os::Folder scratch = os::Folder::temporary();
  const store::Pulse pulse = [&] { heed(signals); };
  Json result;
  if (flags.salvage) {
    result = salvage(queue, scratch.path(), pulse);
  } else {
    result["jobs"] = store::make_archive(queue, scratch.path(), pulse);
  }
  Input archive{store::archive_in(scratch.path()), &signals};
  pump([&](std::span<char> buffer) { return archive.read(buffer); },
       [&](std::string_view bytes) { output.write(bytes); });
  output.commit();

  warn_of_orphans(queue);
  const std::string said = "exported " + text::format_count(result.at("jobs"), "job");
  if (!to_stdout) return print_either(flags, result, said);
  text::say("fairfeed: " + said);
  return exit_ok;
}

int import_queue(const QueueFlags& flags) {
  const std::string queue = queue_to_move(flags);
  if (!flags.file && ::isatty(STDIN_FILENO) != 0)
    throw text::InputError("fairfeed: name a file from `fairfeed export`");
  os::Signals signals = watch_signals();
  Input input{flags.file.value_or("-"), &signals};
  const os::Folder scratch = os::Folder::temporary();
  unpack(input, store::archive_in(scratch.path()));
  store::Database archive = store::open_archive(scratch.path(), input.name());

  std::optional<store::QueueLock> held =
      store::QueueLock::for_a_command(queue, store::QueueLock::time_to_let_go(queue));
  if (!held)
    refuse_flag("--queue", queue, "another fairfeed is serving or running this queue; stop it first");
  if (!store::restore_archive(archive, held->database(), queue, [&] { heed(signals); }))
    refuse_flag("--queue", queue,
                "this queue has jobs or tokens of its own; import into a new folder or database");
  const std::int64_t jobs = store::count_jobs(archive);
  return print_either(flags, {{"jobs", jobs}}, "imported " + text::format_count(jobs, "job"));
}

}  // namespace fairfeed::cli

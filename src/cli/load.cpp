#include "cli/load.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

#include <fmt/core.h>

#include "cli/exit_code.h"
#include "cli/say.h"
#include "store/sqlite/submission.h"
#include "store/sqlite/tally.h"
#include "text/display.h"
#include "text/input_error.h"
#include "text/numbers.h"
#include "text/utf8.h"
#include "workload/job_file.h"

namespace fairfeed::cli {
namespace {

[[noreturn]] void refuse_unreadable(const std::string& name) {
  throw text::InputError(
      fmt::format("{}: cannot read it: {}", text::printable(name), std::generic_category().message(errno)));
}

// Without O_NONBLOCK, opening a named pipe would wait where Ctrl-C cannot reach.
os::Descriptor open_input(const std::string& path) {
  const int fd = path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                             : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) refuse_unreadable(path);
  return {fd, ""};
}

std::size_t read_some(const os::Descriptor& file, const std::string& name, std::span<char> buffer,
                      os::Signals& signals) {
  for (;;) {
    std::array<pollfd, 2> events{{{file.get(), POLLIN, 0}, {signals.fd(), POLLIN, 0}}};
    os::wait_for(events);
    if (const int signal = signals.take().value_or(SIGCHLD); signal != SIGCHLD) throw Interrupted{signal};
    if (events[0].revents == 0) continue;
    const ssize_t count = ::read(file.get(), buffer.data(), buffer.size());
    if (count >= 0) return static_cast<std::size_t>(count);
    if (errno != EAGAIN) refuse_unreadable(name);
  }
}

store::NewJob to_store(const workload::Job& job) {
  return {.keys = {job.user},
          .id = job.id,
          .user = job.user,
          .command = job.command,
          .priority = job.priority,
          .timeout = job.timeout,
          .retries = job.retries,
          .cost = job.cost,
          .batch = job.batch,
          .labels = job.labels,
          .file = job.where.file,
          .line = job.where.line};
}

store::Submitted submit_files(store::Database& queue, const RunOptions& options, os::Signals& signals) {
  store::Submission submission{queue, store::Submission::Mode::resume};
  workload::Problems problems;
  const auto add = [&](const workload::Job& job) {
    try {
      submission.add(to_store(job));
    } catch (const store::IdTaken& error) {
      problems.add(job.where, error.what());
    }
  };
  for (const std::string& path : options.flags.files) {
    const std::string name = path == "-" ? "<stdin>" : path;
    const os::Descriptor file = open_input(path);
    const auto read = [&](std::span<char> buffer) { return read_some(file, name, buffer, signals); };
    workload::read_jobs({name, read, options.cost_column}, problems, add);
  }
  problems.throw_if_any();
  return submission.commit();
}

}  // namespace

void load_jobs(store::Database& queue, const RunOptions& options, os::Signals& signals) {
  if (!options.flags.files.empty()) {
    const auto [added, known, unlisted] = submit_files(queue, options, signals);
    if (known > 0) {
      say(fmt::format("fairfeed: the queue had {} of these jobs already; {} new", text::format_count(known),
                      text::format_count(added)));
    }
    if (unlisted > 0) {
      say(fmt::format("fairfeed: the queue also has {} from before; any that are unfinished run too",
                      text::format_count(unlisted, "other job")));
    }
  }
  for (const auto& [user, share] : options.rule.shares) {
    if (text::is_utf8(user) && store::has_stream(queue, {user})) continue;
    say(fmt::format("fairfeed: warning: --share names {}, who has no jobs; check the spelling",
                    text::quote(user)));
  }
}

}  // namespace fairfeed::cli

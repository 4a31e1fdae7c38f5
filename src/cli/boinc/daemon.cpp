// Runs fairfeed-boinc as a project daemon: handles signals and trigger files, and sleeps between steps.
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <fstream>
#include <stdexcept>
#include <thread>

#include "cli/boinc/commands.h"
#include "cli/boinc/metrics.h"
#include "cli/flag.h"
#include "os/signals.h"
#include "server/http.h"
#include "server/listen.h"
#include "text/display.h"
#include "text/numbers.h"
#include "text/table.h"

namespace fairfeed::cli {
namespace {

using namespace std::chrono_literals;
using boinc::Level;

core::Time steady_now() { return std::chrono::floor<core::Duration>(os::Clock::now()); }

void dump_slots(const boinc::Feed& feed, boinc::Log& log) {
  std::vector<std::vector<std::string>> rows{
      {"slot", "result", "workunit", "user", "batch", "app", "priority", "seconds", "class"}};
  std::size_t slot = 0;
  for (const std::optional<boinc::Occupant>& occupant : feed.occupants()) {
    std::vector<std::string>& row = rows.emplace_back(1, std::to_string(slot++));
    if (occupant) {
      const boinc::Job& job = occupant->job;
      const std::int64_t age = (steady_now() - occupant->since) / 1s;
      for (const std::int64_t cell :
           {job.id, job.workunit, job.user, job.batch, job.app, std::int64_t{job.priority}, age,
            static_cast<std::int64_t>(occupant->host_class)}) {
        row.push_back(std::to_string(cell));
      }
    }
    row.resize(rows.front().size(), "-");
  }
  for (const std::string& line : text::align(rows, 0)) log.write(Level::normal, line);
}

// Waits for the previous feeder to exit, because bin/stop does not wait, and the stock feeder finishes its
// current query first. Returns false if a signal to stop arrives meanwhile.
bool await_old_feeder(const boinc::Project& project, os::Signals& signals, boinc::Log& log) {
  const std::optional<pid_t> old = boinc::running_feeder(project);
  if (!old) return true;
  std::string name;
  std::ifstream{fmt::format("/proc/{}/comm", *old)} >> name;
  log(Level::warning, "waiting for process {} to let go of the segment", *old);
  const core::Time give_up = steady_now() + (name == "fairfeed-boinc" ? 3s : 300s);
  while (steady_now() < give_up && boinc::running_feeder(project)) {
    std::this_thread::sleep_for(100ms);
    if (signals.take().value_or(SIGUSR1) != SIGUSR1) return false;
  }
  std::this_thread::sleep_for(200ms);  // the old feeder removes the segment just after detaching
  return true;
}

// Acts on the trigger files, and returns false if it is time to stop. Throws if the segment has been removed.
bool heed_files(const boinc::Project& project, boinc::Feed& feed, boinc::Log& log) {
  if (project.has("stop_daemons")) {
    log(Level::normal, "Quitting, as there is a file stop_daemons");
    return false;
  }
  if (project.has("reread_db")) {
    if (::unlink((project.folder / "reread_db").c_str()) != 0)
      os::throw_errno("cannot remove the file reread_db");
    log(Level::normal, "Found trigger file reread_db; reading the tables and the jobs again");
    feed.reread();
  }
  feed.set_paused(project.paused_users());
  if (!feed.segment().is_intact()) {
    throw std::runtime_error(
        "the segment or the semaphore has been removed, by another feeder or by logind's RemoveIPC; start "
        "again");
  }
  return true;
}

std::optional<server::Port> port_of(const BoincFlags& flags) try {
  return flags.listen ? std::optional{server::bind_port(*flags.listen)} : std::nullopt;
} catch (const std::invalid_argument& error) {
  refuse_flag("--listen", flags.listen.value_or(""), error.what());
}

// Sleeps until `until`, a signal or HTTP activity, and serves any HTTP requests. Returns the signal, if any.
std::optional<int> sleep_until(os::Clock::time_point until, os::Signals& signals,
                               std::optional<server::Http>& listener) {
  std::vector<pollfd> events{{signals.fd(), POLLIN, 0}};
  if (listener) until = std::min(until, listener->before_sleep(events));
  os::wait_for(events, until);
  if (listener) listener->after_sleep(std::span{events}.subspan(1));
  return events[0].revents != 0 ? signals.take() : std::nullopt;
}

}  // namespace

void feed_project(const BoincFlags& flags, boinc::Log& log) {
  os::Signals signals{{SIGHUP, SIGINT, SIGTERM, SIGUSR1}};
  const boinc::Project project = boinc::Project::find(flags.project);
  const boinc::Settings settings = settings_from(flags, project);
  const boinc::Layout layout = boinc::find_layout(flags.layout, project.folder);
  log(Level::normal, "Starting fairfeed-boinc " FAIRFEED_VERSION ", with the layout of {}", layout.origin);
  if (settings.purge_after)
    log(Level::normal, "Purging a job after {}", text::format_duration(*settings.purge_after));
  if (!await_old_feeder(project, signals, log)) return;
  std::optional<server::Port> port = port_of(flags);
  boinc::Feed feed{project, layout, settings, log, steady_now()};
  ::unlink((project.folder / "reread_db").c_str());
  StatusFile status{project, log};
  FeedHandler handler{feed};
  std::optional<server::Http> listener;
  if (port) {
    listener.emplace(handler, std::move(port->socket), std::nullopt, port->site);
    log(Level::normal, "Metrics are at http://{}/metrics", port->address);
  }

  for (core::Time next_look;;) {
    const core::Time next_step = feed.step(steady_now());
    if (steady_now() >= next_look) {
      next_look = steady_now() + 500ms;
      if (!heed_files(project, feed, log)) break;
      status.update(feed);
    }
    log.flush();

    const std::optional<int> signal = sleep_until(next_step, signals, listener);
    if (signal == SIGUSR1) {
      dump_slots(feed, log);
    } else if (signal) {
      log(Level::normal, "Quitting due to SIG{}", ::sigabbrev_np(*signal));
      break;
    }
  }
  feed.stop();
}

}  // namespace fairfeed::cli

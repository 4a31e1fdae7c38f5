#include "os/descendants.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cctype>
#include <csignal>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <vector>

#include "os/descriptor.h"

namespace fairfeed::os {
namespace {

struct ProcessEntry {
  pid_t pid = 0;
  pid_t group = 0;
  bool is_zombie = false;
  std::int64_t ticks = 0;  // of CPU time
  std::int64_t resident_pages = 0;
};

std::multimap<pid_t, ProcessEntry> processes_by_parent() {
  std::multimap<pid_t, ProcessEntry> all;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator{"/proc"}) {
    const std::string name = entry.path().filename();
    if (std::isdigit(static_cast<unsigned char>(name[0])) == 0) continue;
    std::string stat;
    std::getline(std::ifstream{entry.path() / "stat"}, stat, '\0');
    // The fields follow the program's name, which is in parentheses and may hold any character.
    std::istringstream fields{stat.substr(stat.rfind(')') + 1)};
    char state = 0;
    std::array<std::int64_t, 25> field{};  // numbered as in proc(5)
    fields >> state;
    for (std::size_t number = 4; number < field.size(); ++number) fields >> field.at(number);
    if (state == 0) continue;
    all.insert({static_cast<pid_t>(field[4]),
                {std::stoi(name), static_cast<pid_t>(field[5]), state == 'Z',
                 field[14] + field[15] + field[16] + field[17], field[24]}});
  }
  return all;
}

std::vector<ProcessEntry> list_descendants() {
  std::multimap<pid_t, ProcessEntry> all = processes_by_parent();
  std::vector<ProcessEntry> found{{::getpid()}};
  for (std::size_t next = 0; next < found.size(); ++next) {
    while (const auto child = all.extract(found[next].pid)) found.push_back(child.mapped());
  }
  return {found.begin() + 1, found.end()};
}

// Returns a process's resident bytes, with each shared page divided among those that share it.
std::optional<std::int64_t> proportional_size_of(pid_t pid) {
  std::ifstream totals{"/proc/" + std::to_string(pid) + "/smaps_rollup"};
  std::int64_t kibibytes = 0;
  for (std::string word; totals >> word;) {
    if (word == "Pss:" && totals >> kibibytes) return kibibytes * 1'024;
  }
  return errno == EACCES ? std::nullopt : std::optional<std::int64_t>{0};  // or else it has just ended
}

}  // namespace

Load load_of_descendants(std::int64_t exact_above) {
  const std::int64_t page = ::sysconf(_SC_PAGE_SIZE);
  const std::vector<ProcessEntry> processes = list_descendants();
  Load load;
  for (const ProcessEntry& process : processes) {
    load.cpu_time += std::chrono::microseconds{process.ticks * 1'000'000 / ::sysconf(_SC_CLK_TCK)};
    load.memory += process.resident_pages * page;
  }
  if (load.memory <= exact_above || processes.size() < 2) return load;
  load.memory = 0;
  for (const ProcessEntry& process : processes)
    load.memory += proportional_size_of(process.pid).value_or(process.resident_pages * page);
  return load;
}

void adopt_orphans() {
  if (::prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) throw_errno("cannot adopt the jobs' processes");
}

// Signalling whole process groups also reaches the processes that were forked while /proc was being read.
bool signal_descendants(int signal) {
  std::set<pid_t> targets;
  bool any_allowed = false;
  bool any_refused = false;
  for (const ProcessEntry& process : list_descendants()) {
    targets.insert(process.group == ::getpgrp() || process.group <= 1 ? process.pid : -process.group);
    if (!process.is_zombie)
      (::kill(process.pid, 0) != 0 && errno == EPERM ? any_refused : any_allowed) = true;
  }
  for (const pid_t target : targets) ::kill(target, signal);
  return any_allowed || !any_refused;
}

void kill_descendants() {
  sigset_t child_ended;
  sigemptyset(&child_ended);
  sigaddset(&child_ended, SIGCHLD);
  for (const timespec pause{0, 20'000'000};; ::sigtimedwait(&child_ended, nullptr, &pause)) {
    pid_t reaped = 0;
    while ((reaped = ::waitpid(-1, nullptr, WNOHANG)) > 0) continue;
    if (reaped < 0 || !signal_descendants(SIGKILL)) return;
  }
}

}  // namespace fairfeed::os

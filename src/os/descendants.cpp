#include "os/descendants.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cctype>
#include <csignal>
#include <fstream>
#include <map>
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
    pid_t parent = 0;
    pid_t group = 0;
    if (fields >> state >> parent >> group) all.insert({parent, {std::stoi(name), group, state == 'Z'}});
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

}  // namespace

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

#include "os/machine.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace fairfeed::os {
namespace {

// Returns the folders of this process's cgroup and its ancestors, for cgroups v1 or v2. In a container only
// the top folder may exist, and it is then the container's own cgroup.
std::vector<std::filesystem::path> cgroups_for(const std::string& controller) {
  std::vector<std::filesystem::path> folders;
  std::ifstream memberships{"/proc/self/cgroup"};
  std::string number;
  std::string controllers;
  for (std::string path; std::getline(memberships, number, ':') &&
                         std::getline(memberships, controllers, ':') && std::getline(memberships, path);) {
    if (!controllers.empty() && (',' + controllers + ',').find(',' + controller + ',') == std::string::npos)
      continue;
    folders.emplace_back("/sys/fs/cgroup/" + (controllers.empty() ? "" : controller));
    for (const std::filesystem::path& part : std::filesystem::path{path}.relative_path())
      folders.push_back(folders.back() / part);
  }
  return folders;
}

}  // namespace

std::size_t usable_cores() {
  cpu_set_t allowed;
  std::int64_t cores = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  for (const std::filesystem::path& cgroup : cgroups_for("cpu")) {
    std::int64_t quota = 0;  // "max" and -1 mean none
    std::int64_t period = 0;
    std::ifstream{cgroup / "cpu.max"} >> quota >> period;
    std::ifstream{cgroup / "cpu.cfs_quota_us"} >> quota;
    std::ifstream{cgroup / "cpu.cfs_period_us"} >> period;
    if (quota > 0 && period > 0) cores = std::min(cores, (quota + period - 1) / period);
  }
  return static_cast<std::size_t>(cores);
}

std::int64_t usable_memory() {
  std::int64_t memory = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGE_SIZE);
  for (const std::filesystem::path& cgroup : cgroups_for("memory")) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      if (std::int64_t limit = 0; std::ifstream{cgroup / file} >> limit) memory = std::min(memory, limit);
    }
  }
  return memory;
}

}  // namespace fairfeed::os

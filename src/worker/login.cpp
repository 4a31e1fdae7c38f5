#include "worker/login.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/keyctl.h>
#include <sched.h>
#include <security/pam_appl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <stdexcept>

#include "os/descriptor.h"
#include "os/folder.h"
#include "os/lazy.h"

namespace fairfeed::worker {
namespace {

constexpr const char* libpam = "libpam.so.0";
FAIRFEED_LAZY(libpam, pam_end);
FAIRFEED_LAZY(libpam, pam_open_session);
FAIRFEED_LAZY(libpam, pam_set_item);
FAIRFEED_LAZY(libpam, pam_start_confdir);

// PAM reads its configuration during this call, so the temporary folder can be removed afterwards.
pam_handle* start_pam() {
  const os::Folder folder = os::Folder::temporary();
  os::write_all(os::open_file(folder.path() / "other", O_WRONLY | O_CREAT).get(),
                "session optional pam_limits.so\n");
  static const pam_conv silent{[](int, const pam_message**, pam_response**, void*) { return PAM_CONV_ERR; }};
  pam_handle* handle = nullptr;
  if (pam_start_confdir("other", nullptr, &silent, folder.path().c_str(), &handle) != PAM_SUCCESS)
    throw std::runtime_error("cannot start PAM, which gives each account its limits");
  return handle;
}

void lower_limit(int resource, rlim_t soft, rlim_t hard) {
  rlimit limit{};
  ::getrlimit(resource, &limit);
  limit = {std::min(limit.rlim_cur, soft), std::min(limit.rlim_max, hard)};
  ::setrlimit(resource, &limit);
}

// Drops any priority that an admin gave the server, so that jobs do not inherit it. A lowered priority stays.
void drop_advantages() {
  const sched_param plain{};
  const int policy = ::sched_getscheduler(0);
  if (policy == SCHED_FIFO || policy == SCHED_RR) ::sched_setscheduler(0, SCHED_OTHER, &plain);
  if (::getpriority(PRIO_PROCESS, 0) < 0) ::setpriority(PRIO_PROCESS, 0, 0);
  lower_limit(RLIMIT_NICE, 0, 0);
  lower_limit(RLIMIT_RTPRIO, 0, 0);
  lower_limit(RLIMIT_NOFILE, FD_SETSIZE, RLIM_INFINITY);

  constexpr const char* out_of_memory_bias = "/proc/self/oom_score_adj";
  int bias = 0;
  if (std::ifstream{out_of_memory_bias} >> bias && bias < 0) std::ofstream{out_of_memory_bias} << 0;
}

// Keeps this process and its descendants from signalling any other process, and from reading its memory or
// environment. Landlock does that from Linux 6.12, whose headers the build may not have.
void keep_from_other_processes() {
  constexpr std::uint64_t scope_of_signals = 2;
  const std::array<std::uint64_t, 3> files_network_and_scopes{0, 0, scope_of_signals};
  const auto rules = ::syscall(SYS_landlock_create_ruleset, files_network_and_scopes.data(),
                               sizeof files_network_and_scopes, 0);
  ::syscall(SYS_landlock_restrict_self, rules, 0);  // `rules` is closed on exec
}

}  // namespace

Login::Login() : pam_(start_pam(), [](pam_handle* handle) { pam_end(handle, PAM_SUCCESS); }) {}

// Errors from PAM, the keyring and Landlock are ignored: PAM has no limits for a uid with no name, and a
// container or an older kernel may lack the other two.
bool Login::become(const os::Account& account) const {
  drop_advantages();
  pam_set_item(pam_.get(), PAM_USER, account.name.c_str());
  pam_open_session(pam_.get(), PAM_SILENT);
  ::umask(S_IWGRP | S_IWOTH);
  ::syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, nullptr);
  if (account.name == "nobody") keep_from_other_processes();
  return ::setgroups(account.groups.size(), account.groups.data()) == 0 && ::setgid(account.gid) == 0 &&
         ::setuid(account.uid) == 0 && ::chdir("/") == 0;
}

}  // namespace fairfeed::worker

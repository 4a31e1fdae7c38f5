// Switches from root to another account to run its job, keeping no privilege that a login would not give.
#pragma once

#include <memory>

#include "os/account.h"

struct pam_handle;

namespace fairfeed::worker {

class Login {
 public:
  /// Loads PAM's module for limits. Throws std::runtime_error if that fails.
  Login();

  /// Switches this process, which must be a forked child, to the account. It gets the account's ids, its
  /// limits from /etc/security, the usual umask and a keyring of its own, and loses any raised priority.
  /// Many users' jobs run as `nobody`, so where the kernel allows, each is kept from the others' processes.
  /// Returns false, with errno set, if it could not take the ids.
  [[nodiscard]] bool become(const os::Account& account) const;

 private:
  std::unique_ptr<pam_handle, void (*)(pam_handle*)> pam_;
};

}  // namespace fairfeed::worker

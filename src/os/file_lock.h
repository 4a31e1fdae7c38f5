// A lock between processes that the kernel releases when its holder dies.
#pragma once

#include <sys/file.h>

#include <cerrno>
#include <utility>

#include "os/descriptor.h"

namespace fairfeed::os {

/// It works with std::unique_lock. Each process must open the file or folder itself, and not inherit it.
class FileLock {
 public:
  explicit FileLock(Descriptor file) : file_(std::move(file)) {}

  void lock() {
    while (::flock(file_.get(), LOCK_EX) != 0) {
      if (errno != EINTR) throw_errno("cannot take a lock");
    }
  }

  bool try_lock() {
    if (::flock(file_.get(), LOCK_EX | LOCK_NB) == 0) return true;
    if (errno != EWOULDBLOCK) throw_errno("cannot take a lock");
    return false;
  }

  void unlock() noexcept { ::flock(file_.get(), LOCK_UN); }

 private:
  Descriptor file_;
};

}  // namespace fairfeed::os

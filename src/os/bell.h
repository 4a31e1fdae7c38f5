// An eventfd that lets one thread wake another from a poll.
#pragma once

#include <sys/eventfd.h>

#include "os/descriptor.h"

namespace fairfeed::os {

class Bell {
 public:
  /// Returns a descriptor that is readable from `ring` until `clear`.
  [[nodiscard]] int fd() const { return fd_.get(); }
  void ring() const { ::eventfd_write(fd(), 1); }
  void clear() const {
    eventfd_t rings = 0;
    ::eventfd_read(fd(), &rings);
  }

 private:
  Descriptor fd_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot make an eventfd"};
};

}  // namespace fairfeed::os

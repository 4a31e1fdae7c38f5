// Reads this machine's host name.
#pragma once

#include <unistd.h>

#include <array>
#include <string>

#include <climits>

#include "os/descriptor.h"

namespace fairfeed::os {

inline std::string host_name() {
  std::array<char, HOST_NAME_MAX + 2> name{};
  if (::gethostname(name.data(), name.size() - 1) != 0) throw_errno("cannot read this machine's name");
  return name.data();
}

}  // namespace fairfeed::os

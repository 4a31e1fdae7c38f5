// The TCP port of a server.
#pragma once

#include <sys/socket.h>

#include <string>

#include "os/descriptor.h"
#include "server/browser.h"

namespace fairfeed::server {

struct Port {
  os::Descriptor socket;  ///< bound, and not yet listening
  std::string address;    ///< HOST:PORT, with the port that it got
  Site site;
};

/// "HOST:PORT" or "[IPv6]:PORT". Throws std::invalid_argument with a phrase about it, or another exception if
/// trying again may help.
Port bind_port(const std::string& address);

/// As a number.
std::string host_of(const sockaddr_storage& address);

}  // namespace fairfeed::server

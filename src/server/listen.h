// Binds a server's TCP port.
#pragma once

#include <sys/socket.h>

#include <string>

#include "os/descriptor.h"
#include "server/browser.h"

namespace fairfeed::server {

struct Port {
  os::Descriptor socket;  ///< bound, and not yet listening
  std::string address;    ///< HOST:PORT, with the port that was actually bound
  Site site;
};

/// Binds "HOST:PORT" or "[IPv6]:PORT". Throws std::invalid_argument, with a phrase that says why, if the
/// address can never work. Throws another exception if trying again may help.
Port bind_port(const std::string& address);

/// Returns the address's host in numeric form, such as "127.0.0.1".
std::string host_of(const sockaddr_storage& address);

}  // namespace fairfeed::server

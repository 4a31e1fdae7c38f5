// The sockets on which a server takes requests.
#pragma once

#include <list>
#include <span>
#include <string>
#include <vector>

#include "cli/queue/serve.h"

namespace fairfeed::cli {

class Doors {
 public:
  /// Listens on the plan's port, if it has one.
  Doors(queue::Desk& desk, ServePlan& plan);

  void add(os::Descriptor unix_socket) { doors_.emplace_back(desk_, std::move(unix_socket), std::nullopt); }

  /// A server with no port takes one on loopback when it is first asked.
  const std::string& dashboard_url();

  /// As server::Http's, for them all. `after_sleep` returns the events that follow its own.
  os::Clock::time_point before_sleep(std::vector<pollfd>& events);
  std::span<const pollfd> after_sleep(std::span<const pollfd> events);
  void flush();

 private:
  queue::Desk& desk_;
  std::list<server::Http> doors_;
  std::string dashboard_url_;
};

}  // namespace fairfeed::cli

// The sockets on which a server takes requests.
#pragma once

#include <list>
#include <span>
#include <string>
#include <vector>

#include "server/serve.h"

namespace fairfeed::server {

class Listeners final : public os::Waitable {
 public:
  /// Listens on the plan's port, if it has one.
  Listeners(api::Handler& handler, Plan& plan);

  void add(os::Descriptor unix_socket) {
    waits_.add(listeners_.emplace_back(handler_, std::move(unix_socket), std::nullopt));
  }

  /// Returns the dashboard's URL. If the server has no TCP port, the first call opens one on loopback.
  const std::string& dashboard_url();

  os::Clock::time_point before_sleep(std::vector<pollfd>& events) override {
    return waits_.before_sleep(events);
  }
  void after_sleep(std::span<const pollfd> events) override { waits_.after_sleep(events); }
  /// Sends the replies that the handler has given.
  void flush();

 private:
  api::Handler& handler_;
  std::list<Http> listeners_;
  os::WaitGroup waits_;
  std::string dashboard_url_;
};

}  // namespace fairfeed::server

// HTTP for a Handler, on one listening socket: who the caller is, and the limits on connections and bodies.
#pragma once

#include <poll.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "api/protocol.h"
#include "os/wait.h"
#include "server/browser.h"

namespace fairfeed::server {

/// In PEM.
struct Tls {
  std::string certificate;
  std::string key;
};

/// It never waits, so a slow client holds up no other. On a Unix socket a caller with no token is known by
/// their uid. Anyone may ask for /healthz, /readyz and the dashboard's files.
class Http final : public os::Waitable {
 public:
  /// Throws std::runtime_error, as for a key that does not suit its certificate.
  Http(api::Handler& handler, os::Descriptor listener, const std::optional<Tls>& tls, const Site& site = {});
  Http(const Http&) = delete;
  Http& operator=(const Http&) = delete;

  /// Those who are still waiting are told that the server is stopping.
  ~Http() override;

  os::Clock::time_point before_sleep(std::vector<pollfd>& events) override;
  void after_sleep(std::span<const pollfd> events) override;

  /// Sends the answers that the handler has given.
  void flush();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace fairfeed::server

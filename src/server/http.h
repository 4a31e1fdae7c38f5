// Serves HTTP for a Handler on one socket. It identifies callers, and limits connections and bodies.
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

/// A TLS certificate and its private key, both as PEM text.
struct Tls {
  std::string certificate;
  std::string key;
};

/// An HTTP server that never blocks, so a slow client holds up no other. On a Unix socket, a caller with no
/// token is identified by their uid. Anyone may ask for /healthz, /readyz and the dashboard's files.
class Http final : public os::Waitable {
 public:
  /// Starts listening. Throws std::runtime_error on failure, as when the key does not fit the certificate.
  Http(api::Handler& handler, os::Descriptor listener, const std::optional<Tls>& tls, const Site& site = {});
  Http(const Http&) = delete;
  Http& operator=(const Http&) = delete;

  /// Replies to every request that is still waiting that the server is stopping.
  ~Http() override;

  os::Clock::time_point before_sleep(std::vector<pollfd>& events) override;
  void after_sleep(std::span<const pollfd> events) override;

  /// Sends the replies that the handler has given.
  void flush();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace fairfeed::server

// The proxy's side toward its clients: it reads their requests and writes the replies, and never blocks.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

#include "os/wait.h"
#include "proxy/exchange.h"
#include "server/http.h"

namespace fairfeed::proxy {

class Clients final : public os::Waitable {
 public:
  /// It is told of each request's steps, in this order. To answer a request, it sets the reply.
  class Handler {
   public:
    virtual ~Handler() = default;
    virtual void on_headers(Exchange& exchange) = 0;
    virtual void on_body(Exchange& exchange, std::string_view bytes) = 0;
    virtual void on_whole(Exchange& exchange) = 0;
    virtual void on_all_sent(Exchange& exchange) = 0;  ///< all that a flowing reply had so far
    virtual void on_end(Exchange& exchange) = 0;  ///< also if the client has gone; the exchange ends with it
  };

  /// Starts listening. Throws std::runtime_error on failure, as when the key does not fit the certificate.
  Clients(Handler& handler, const Settings& settings, os::Descriptor listener,
          const std::optional<server::Tls>& tls, std::size_t most_connections);
  Clients(const Clients&) = delete;
  Clients& operator=(const Clients&) = delete;
  ~Clients() override;

  /// Call when the reply has changed.
  void wake(Exchange& exchange);

  /// Reads and writes what the last sleep or `wake` has made possible.
  void flush();

  /// Closes the connections of clients that are too slow. Call it several times a second.
  void check_times();

  void stop_listening();
  [[nodiscard]] std::size_t connections() const;
  [[nodiscard]] std::size_t exchanges() const;

  os::Clock::time_point before_sleep(std::vector<pollfd>& events) override;
  void after_sleep(std::span<const pollfd> events) override;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace fairfeed::proxy

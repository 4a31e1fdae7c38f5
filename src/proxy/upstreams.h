// The proxy's side toward its upstreams: it sends them requests and reads the replies, and never blocks.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/wait.h"
#include "proxy/balancer.h"
#include "proxy/exchange.h"

namespace fairfeed::proxy {

class Upstreams final : public os::Waitable {
 public:
  /// Its calls must not call Upstreams.
  class Listener {
   public:
    virtual ~Listener() = default;

    /// The reply has got its headers, or these bytes of its body.
    virtual void on_progress(Exchange& exchange, std::string_view bytes) = 0;

    /// The upstream has finished, or else `failure` says why not. The reply's state is for the listener to
    /// set.
    virtual void on_finished(Exchange& exchange, const std::optional<Refusal>& failure) = 0;
  };

  Upstreams(Listener& listener, const Settings& settings);
  Upstreams(const Upstreams&) = delete;
  Upstreams& operator=(const Upstreams&) = delete;
  ~Upstreams() override;

  /// Sends the request with these headers. It tries another upstream only if it has sent nothing to the
  /// first.
  void send(Exchange& exchange, const std::vector<std::string>& headers);

  /// Goes on reading a reply, after the client has caught up with it.
  static void resume(Exchange& exchange);

  /// Closes the request's connection to its upstream, if it has one.
  void cancel(Exchange& exchange);

  /// Does what `send` and `resume` have made due.
  void flush();

  /// Gives up on silent upstreams, and probes those that are down. Call it several times a second.
  void check_times();

  [[nodiscard]] const Balancer& balancer() const;

  os::Clock::time_point before_sleep(std::vector<pollfd>& events) override;
  void after_sleep(std::span<const pollfd> events) override;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace fairfeed::proxy

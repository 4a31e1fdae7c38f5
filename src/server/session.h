// Connects a command to its queue. A request goes to the server, or if none is running, the command opens the
// queue and serves that request itself.
#pragma once

#include "client/link.h"

namespace fairfeed::server {

class Session : public client::Channel {
 public:
  enum class IfAbsent : std::uint8_t { refuse, create };

  /// `address` must have been through client::resolved.
  Session(Queue::Address address, IfAbsent if_absent) : link_(std::move(address)), if_absent_(if_absent) {}

  /// Sends a request, and returns the reply's body. Throws QueueError or text::InputError.
  std::string deliver(const client::Message& message) override;

  void outlast_restarts(std::chrono::seconds patience) override { patience_ = patience; }
  [[nodiscard]] bool is_served() const override { return served_; }

 private:
  std::string deliver_once(const client::Message& message);

  client::Link link_;
  IfAbsent if_absent_;
  std::chrono::seconds patience_{};
  bool served_ = false;
  bool answered_ = false;
};

}  // namespace fairfeed::server

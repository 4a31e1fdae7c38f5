// A command's way to its queue. It goes through the server, or if there is none, serves itself for one
// request.
#pragma once

#include "client/link.h"

namespace fairfeed::server {

class Session : public client::Channel {
 public:
  enum class IfAbsent : std::uint8_t { refuse, create };

  /// `address` has been resolved.
  Session(Queue::Address address, IfAbsent if_absent) : link_(std::move(address)), if_absent_(if_absent) {}

  /// It may also throw text::InputError.
  std::string deliver(const client::Message& message) override;

  /// This is for a command that only watches. Once it has had an answer, it asks until it has the next.
  void outlast_restarts(bool outlasts) { outlasts_restarts_ = outlasts; }
  /// Whether a server answered the last request.
  [[nodiscard]] bool is_served() const { return served_; }

 private:
  std::string deliver_once(const client::Message& message);

  client::Link link_;
  IfAbsent if_absent_;
  bool outlasts_restarts_ = false;
  bool served_ = false;
  bool answered_ = false;
};

}  // namespace fairfeed::server

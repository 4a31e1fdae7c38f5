// A command's way to its queue: through the server, or if there is none and the queue is its own, directly.
#pragma once

#include <string>

#include "cli/queue/commands.h"
#include "cli/queue/print.h"
#include "client/link.h"
#include "core/limits.h"
#include "queue/engine.h"
#include "text/display.h"

namespace fairfeed::cli {

/// With the token of --token-file.
Queue::Address address_of(const QueueFlags& flags);

/// Of --queue or $FAIRFEED_QUEUE, or else this account's own; never root's, which a client may take.
std::string queue_named(const QueueFlags& flags);

/// Those of a service that this process runs on that queue.
queue::Options options_for(const std::string& queue);

class Session final : public client::Channel {
 public:
  enum class IfAbsent : std::uint8_t { refuse, create };

  explicit Session(const QueueFlags& flags, IfAbsent if_absent = IfAbsent::refuse)
      : link_(address_of(flags)), if_absent_(if_absent) {}

  /// It may also throw text::InputError.
  std::string deliver(const client::Message& message) override;

  /// For a command that only watches: once it has had an answer, it asks until it has the next.
  bool outlasts_restarts = false;

  /// Whether a server answered the last request.
  [[nodiscard]] bool is_served() const { return served_; }

 private:
  std::string deliver_once(const client::Message& message);

  client::Link link_;
  IfAbsent if_absent_;
  bool served_ = false;
  bool answered_ = false;
};

/// NAME=VALUE flags as an object. Throws text::InputError.
Json pairs_in(std::string_view flag, const Words& pairs);

}  // namespace fairfeed::cli

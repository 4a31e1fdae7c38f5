// What fairfeed-boinc answers over HTTP: its figures, and whether it is feeding.
#pragma once

#include "boinc/feed/feed.h"
#include "queue/protocol.h"

namespace fairfeed::cli {

/// Everything is open to anyone who can reach the port. It names users by their ids alone.
class FeedDesk final : public queue::Desk {
 public:
  explicit FeedDesk(const boinc::Feed& feed) : feed_(feed) {}

  [[nodiscard]] std::string_view unreadiness() const override { return feed_.unreadiness(); }
  [[nodiscard]] std::optional<queue::Reply> open_reply(const std::string& path) const override;

 private:
  const boinc::Feed& feed_;
};

}  // namespace fairfeed::cli

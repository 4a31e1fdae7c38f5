// What fairfeed-boinc answers over HTTP: its figures, and whether it is feeding.
#pragma once

#include "api/protocol.h"
#include "boinc/feed/feed.h"

namespace fairfeed::cli {

/// Everything is open to anyone who can reach the port. It names users by their ids alone.
class FeedHandler final : public api::Handler {
 public:
  explicit FeedHandler(const boinc::Feed& feed) : feed_(feed) {}

  [[nodiscard]] std::string_view unreadiness() const override { return feed_.unreadiness(); }
  [[nodiscard]] std::optional<api::Reply> open_reply(const std::string& path) const override;

 private:
  const boinc::Feed& feed_;
};

}  // namespace fairfeed::cli

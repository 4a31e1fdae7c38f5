// The HTTP endpoints of fairfeed-boinc: its metrics, and whether it is feeding.
#pragma once

#include "api/protocol.h"
#include "boinc/feed/feed.h"

namespace fairfeed::cli {

/// Answers anyone who can reach the port, without authentication. Users appear only as ids, never by name.
class FeedHandler final : public api::Handler {
 public:
  explicit FeedHandler(const boinc::Feed& feed) : feed_(feed) {}

  [[nodiscard]] std::string_view unreadiness() const override { return feed_.unreadiness(); }
  [[nodiscard]] std::optional<api::Reply> open_reply(const std::string& path) const override;

 private:
  const boinc::Feed& feed_;
};

}  // namespace fairfeed::cli

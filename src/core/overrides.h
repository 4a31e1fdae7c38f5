// What has been said about a path since the policy was built. It outlasts the node, and can come before it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/bucket.h"
#include "core/usage.h"
#include "fairfeed/resources.h"
#include "fairfeed/settings.h"

namespace fairfeed::core {

/// What a node must remember across a restart.
struct Standing {
  Path path;
  Usage usage;
  std::int64_t carry = 0;
  Usage floor;         ///< of the node's own children
  bool fresh = false;  ///< the node was made anew, so whatever was saved below it is void
};

struct Overrides {
  /// Made if absent.
  Overrides& at(std::span<const std::string> path);
  [[nodiscard]] Overrides* find(const std::string& key) const;

  /// Drops the entries on `path` that say nothing.
  void prune(std::span<const std::string> path);

  void set_share_of(const std::string& key, Share value);

  std::optional<Share> share;
  bool paused = false;
  std::unique_ptr<Resources> limit;
  std::optional<Bucket> rate;
  std::optional<Standing> saved;  ///< until the node is made
  std::map<std::string, std::unique_ptr<Overrides>> below;
  std::multiset<Share> shares_below;
};

}  // namespace fairfeed::core

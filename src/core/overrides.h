// The settings made for a path at run time, and its saved usage. They are kept whether or not a node exists.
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
#include "core/fading.h"
#include "core/usage.h"
#include "fairfeed/resources.h"
#include "fairfeed/settings.h"

namespace fairfeed::core {

/// The usage that is saved for a node across a restart.
struct Standing {
  Path path;
  Usage usage;
  std::int64_t carry = 0;
  Usage floor;         ///< the floor for the node's own children
  bool fresh = false;  ///< the node is new, so anything saved earlier below its path is obsolete
  Fading history;      ///< its time is on a clock that carries on across restarts; see Tree::restore
  Duration runtime{};  ///< the recent mean, if the node learns run times; otherwise zero
};

struct Overrides {
  /// Returns the entry at `path` below this one, and makes it if it is absent.
  Overrides& at(std::span<const std::string> path);
  [[nodiscard]] Overrides* find(const std::string& key) const;

  /// Removes the entries along `path` that hold no setting.
  void prune(std::span<const std::string> path);

  void set_share_of(const std::string& key, std::optional<Share> value);

  /// Copies the settings of `other`, and of all below it.
  void copy_settings(const Overrides& other);

  std::optional<Share> share;
  bool paused = false;
  std::size_t max_running = 0;  ///< zero for no cap
  std::unique_ptr<Resources> limit;
  std::vector<std::string> out_of_budget;  ///< the resources of its limit that it may have none of for now
  std::vector<Bucket> rates;               ///< each replaces the rule's rates that count what it does
  std::optional<Standing> saved;           ///< kept until the node is made
  std::map<std::string, std::unique_ptr<Overrides>> below;
  std::multiset<Share> shares_below;
};

}  // namespace fairfeed::core

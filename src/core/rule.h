// One node of a policy, as the builders leave it: an order plus gates. A Tree grows its nodes from these.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/bucket.h"
#include "core/units.h"
#include "fairfeed/detail/rules.h"

namespace fairfeed::core {

inline bool is_for_time(Charge charge) { return charge == Charge::runtime || charge == Charge::work; }

enum class Order : std::uint8_t { fifo, partitioned, fair_share, drf, ranked };

class Shares {
 public:
  Shares() = default;

  /// Throws std::invalid_argument.
  Shares(const std::map<std::string, double>& by_key, double others);

  [[nodiscard]] Share of(const std::string& key) const {
    const auto found = by_key_.empty() ? by_key_.end() : by_key_.find(key);
    return found == by_key_.end() ? others_ : found->second;
  }
  [[nodiscard]] Share largest() const { return largest_; }

 private:
  std::unordered_map<std::string, Share> by_key_;
  Share others_;
  Share largest_;
};

/// What one `resource_managed` says about a task's demand.
struct Claim {
  std::vector<std::string> resources;
  detail::Demander demand;
};

struct OwnLimit {
  Resources capacity;
  Backfill backfill;
};

struct SharedLimit {
  std::shared_ptr<ResourcePool> pool;
  Backfill backfill;
};

}  // namespace fairfeed::core

struct fairfeed::detail::Rule {
  core::Order order = core::Order::fifo;
  std::size_t depth = 1;  ///< of the tree through `each`

  SortKeyOf sort_key;  ///< in a leaf
  Router router;       ///< in a branch
  RulePtr each;
  RankOf rank;
  core::Shares shares;
  Charge charge = Charge::jobs;
  std::int64_t burst = 0;

  std::optional<core::OwnLimit> limit;  ///< several Pools on one node are one, of the least of each resource
  std::vector<core::SharedLimit> pools;
  std::vector<core::Claim> claims;
  std::vector<core::Bucket> buckets;
};

namespace fairfeed::core {
using detail::Rule;
using detail::RulePtr;
}  // namespace fairfeed::core

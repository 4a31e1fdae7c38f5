// One node of a policy, as the builders produce it: an order plus gates. A Tree makes its nodes from these.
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
#include "core/budgets.h"
#include "core/units.h"
#include "fairfeed/detail/rules.h"

namespace fairfeed::core {

inline bool is_for_time(Charge charge) { return charge == Charge::runtime || charge == Charge::work; }

enum class Order : std::uint8_t { fifo, partitioned, fair_share, drf, ranked };

class Shares {
 public:
  Shares() = default;

  /// Throws std::invalid_argument if a share is out of range.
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

/// The settings with which a fair_share node corrects its order; FairShareOptions describes them.
struct Balancing {
  [[nodiscard]] bool is_on() const { return has_history() || size_weight > 0 || ages() || learns; }
  [[nodiscard]] bool has_history() const { return half_life > Duration::zero(); }
  [[nodiscard]] bool ages() const { return aging > Duration::zero(); }

  Duration half_life{};
  double size_weight = 0;
  Duration aging{};
  bool learns = false;
};

/// Throws std::invalid_argument if a setting is out of range.
Balancing balancing_of(const FairShareOptions& options);

/// The resources of one `resource_managed` call, and its function for a task's demand.
struct Claim {
  std::vector<std::string> resources;
  detail::Demander demand;
};

struct OwnLimit {
  Resources capacity;
  Backfill backfill;
  bool lends = false;  ///< see lending.cpp
};

struct SharedLimit {
  std::shared_ptr<ResourcePool> pool;
  Backfill backfill;
};

}  // namespace fairfeed::core

struct fairfeed::detail::Rule {
  core::Order order = core::Order::fifo;
  std::size_t depth = 1;  ///< the number of levels from here down, following `each`

  SortKeyOf sort_key;  ///< used only in a leaf
  Router router;       ///< used only in a branch
  RulePtr each;
  RankOf rank;
  core::Shares shares;
  Charge charge = Charge::jobs;
  std::int64_t burst = 0;
  core::Balancing balancing;

  /// Several Pools are merged, with the smallest amount of each resource.
  std::optional<core::OwnLimit> limit;
  std::vector<core::SharedLimit> pools;
  std::vector<core::Claim> claims;
  std::vector<core::Bucket> buckets;
  std::vector<core::Budget> budgets;  ///< each is for a resource of `limit`
  std::optional<std::size_t> max_waiting;
};

namespace fairfeed::core {
using detail::Rule;
using detail::RulePtr;
}  // namespace fairfeed::core

// The tree by which entitlement is computed: the keys that have shares in the policy, with users as leaves.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/node.h"
#include "sim/job.h"

namespace fairfeed::sim {

using AccountId = std::uint32_t;
inline constexpr AccountId root_account = 0;

/// One node of that tree. A parent has a lower AccountId than its children.
struct Account {
  AccountId parent = root_account;
  core::Share share;
  bool is_leaf = false;
  UserId user = 0;  ///< set only in a leaf
  std::string key;  ///< set only in a branch
};

class Accounts {
 public:
  explicit Accounts(std::span<const core::Share> user_shares)
      : user_shares_(user_shares), last_leaf_(user_shares.size(), root_account) {}

  /// Returns the leaf account for a job of `user` that the core has routed to `line`, and makes it if need
  /// be.
  AccountId leaf_for(UserId user, const core::Node& line);

  std::vector<Account> take() { return std::move(accounts_); }

 private:
  [[nodiscard]] bool is_leaf_for(AccountId leaf, const core::Node& line) const;
  AccountId branch_for(const core::Node& line);

  std::span<const core::Share> user_shares_;
  std::vector<Account> accounts_{1};
  std::vector<AccountId> last_leaf_;  // by UserId: the leaf that was last returned
  std::map<std::pair<AccountId, std::string>, AccountId> branches_;
  std::map<std::pair<AccountId, UserId>, AccountId> leaves_;
};

}  // namespace fairfeed::sim

// Who is entitled to what: a tree of the keys that the policy gives shares, with a user at each leaf.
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

/// A parent comes before its children.
struct Account {
  AccountId parent = root_account;
  core::Share share;
  bool is_leaf = false;
  UserId user = 0;  ///< of a leaf
  std::string key;  ///< of any other
};

class Accounts {
 public:
  explicit Accounts(std::span<const core::Share> user_shares)
      : user_shares_(user_shares), last_leaf_(user_shares.size(), root_account) {}

  /// Of a job of `user` that the core has put in `line`.
  AccountId leaf_for(UserId user, const core::Node& line);

  std::vector<Account> take() { return std::move(accounts_); }

 private:
  [[nodiscard]] bool is_leaf_for(AccountId leaf, const core::Node& line) const;
  AccountId branch_for(const core::Node& line);

  std::span<const core::Share> user_shares_;
  std::vector<Account> accounts_{1};
  std::vector<AccountId> last_leaf_;  // by UserId
  std::map<std::pair<AccountId, std::string>, AccountId> branches_;
  std::map<std::pair<AccountId, UserId>, AccountId> leaves_;
};

}  // namespace fairfeed::sim

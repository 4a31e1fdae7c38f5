#include "sim/accounts.h"

namespace fairfeed::sim {
namespace {

// Returns the nearest node at or above `node` that has a share, or null if there is none.
const core::Node* with_share(const core::Node* node) {
  for (; node->parent != nullptr; node = node->parent) {
    const core::Order order = node->parent->order;
    if (order == core::Order::fair_share || order == core::Order::drf) return node;
  }
  return nullptr;
}

}  // namespace

AccountId Accounts::leaf_for(UserId user, const core::Node& line) {
  AccountId& leaf = last_leaf_[user];
  if (leaf != root_account && is_leaf_for(leaf, line)) return leaf;
  const AccountId parent = branch_for(line);
  const auto [found, is_new] = leaves_.try_emplace({parent, user}, static_cast<AccountId>(accounts_.size()));
  if (is_new) accounts_.push_back({parent, user_shares_[user], true, user});
  return leaf = found->second;
}

bool Accounts::is_leaf_for(AccountId leaf, const core::Node& line) const {
  AccountId account = accounts_[leaf].parent;
  for (const core::Node* node = with_share(&line); node != nullptr; node = with_share(node->parent)) {
    if (account == root_account || accounts_[account].key != node->key) return false;
    account = accounts_[account].parent;
  }
  return account == root_account;
}

AccountId Accounts::branch_for(const core::Node& line) {  // NOLINT(misc-no-recursion): as deep as the policy
  const core::Node* node = with_share(&line);
  if (node == nullptr) return root_account;
  const AccountId parent = branch_for(*node->parent);
  const auto [found, is_new] =
      branches_.try_emplace({parent, node->key}, static_cast<AccountId>(accounts_.size()));
  if (is_new) accounts_.push_back({.parent = parent, .share = node->account.share, .key = node->key});
  return found->second;
}

}  // namespace fairfeed::sim

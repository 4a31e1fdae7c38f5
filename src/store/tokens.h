// Tokens are the secrets that identify callers over TCP. A queue stores only their hashes.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "job/job.h"
#include "store/transaction.h"

namespace fairfeed::store {

std::string make_token();

/// Hashes a token. A token has 256 random bits, so a plain hash with no salt or stretching is enough.
std::string hash_of(std::string_view token);

/// The numbers are stored in queues, so they never change.
enum class Role : std::uint8_t { user = 0, worker = 1, admin = 2 };

struct Token {
  std::int64_t id = 0;
  Role role = Role::user;
  std::string user;
  std::string account;  ///< The Unix account that its jobs run as. An empty string means no account.
  bool any_user = false;
  job::WallTime created;
};

/// The table `token`.
class Tokens final : Transaction::Participant {
 public:
  explicit Tokens(Transaction& transaction) : Participant(transaction) {}

  /// Returns the new token's id.
  std::int64_t add(const Token& token, std::string_view hash);
  /// Returns false if there was no such token.
  bool revoke(std::int64_t id);
  [[nodiscard]] std::optional<Token> find(const std::string& hash) const;
  /// Returns the role of a token that `find` has found before. It does not ask the database.
  [[nodiscard]] std::optional<Role> role_seen_with(const std::string& hash) const {
    return seen_.contains(hash) ? std::optional{seen_.at(hash).role} : std::nullopt;
  }
  [[nodiscard]] std::vector<Token> all() const;
  /// Returns whether some user other than this one has a user's token with no account.
  [[nodiscard]] bool has_other_without_account(const std::string& user) const;

 private:
  void forget() noexcept override { seen_.clear(); }

  mutable std::map<std::string, Token> seen_;  // by hash
};

}  // namespace fairfeed::store

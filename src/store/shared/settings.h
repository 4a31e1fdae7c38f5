// What an admin has said: the policy, shares, pauses and tokens.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "store/shared/writer.h"

namespace fairfeed::store {

struct Member {
  std::optional<double> share;
  bool paused = false;
  Labels labels;  ///< that each of their jobs gets
};

/// The numbers are stored in queues, so they never change.
enum class Role : std::uint8_t { user = 0, worker = 1, admin = 2 };

struct Token {
  std::int64_t id = 0;
  Role role = Role::user;
  std::string user;
  std::string account;  ///< that its commands run as; empty for none
  bool any_user = false;
  WallTime created;
};

/// Whether a server, or one of its commands, has changed the queue. `run` must then leave it alone.
bool is_shared(Database& database);

std::optional<std::string> read_setting(Database& database, std::string_view name);
std::map<std::string, Member> read_members(Database& database);

class Settings {
 public:
  explicit Settings(Writer& writer) : write_(writer) {}

  [[nodiscard]] std::optional<std::string> get(std::string_view name) const {
    return read_setting(write_.database(), name);
  }
  void set(std::string_view name, std::string_view value);
  void set_member(const std::string& user, const Member& member);

  std::int64_t add_token(const Token& token, std::string_view hash);
  bool revoke_token(std::int64_t id);
  [[nodiscard]] std::optional<Token> token_with(const std::string& hash) const;

  /// Of a token that `token_with` has found. It does not ask the database.
  [[nodiscard]] std::optional<Role> role_seen_with(const std::string& hash) const {
    return tokens_seen_.contains(hash) ? std::optional{tokens_seen_.at(hash).role} : std::nullopt;
  }
  [[nodiscard]] std::vector<Token> tokens() const;

 private:
  Writer& write_;
  mutable std::map<std::string, Token> tokens_seen_;  // by hash
};

}  // namespace fairfeed::store

// What an admin has said: the policy, shares, pauses and tokens.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "store/sqlite/shared/writer.h"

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

class Settings {
 public:
  explicit Settings(Writer& writer) : write_(writer) {}

  [[nodiscard]] std::optional<std::string> get(std::string_view name) const;
  void set(std::string_view name, std::string_view value);
  void forget_usage_not_on(const std::string& basis);

  [[nodiscard]] std::map<std::string, Member> members() const;
  void set_member(const std::string& user, const Member& member);

  std::int64_t add_token(const Token& token, std::string_view hash);
  bool revoke_token(std::int64_t id);
  [[nodiscard]] std::optional<Token> token_with(std::string_view hash) const;
  [[nodiscard]] std::vector<Token> tokens() const;

 private:
  Writer& write_;
};

}  // namespace fairfeed::store

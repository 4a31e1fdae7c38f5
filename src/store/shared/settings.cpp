#include "store/shared/settings.h"

namespace fairfeed::store {
namespace {

Token token_in(const Statement& row) {
  return {row.integer(0),           row.as<Role>(2), std::string{row.text(3)},
          std::string{row.text(4)}, row.as<bool>(5), WallTime{row.as<core::Duration>(6)}};
}

}  // namespace

bool is_shared(Database& database) {
  return database.integer(
             "SELECT 1 FROM setting WHERE name = 'grouping_number' UNION ALL SELECT 1 FROM arrival LIMIT "
             "1") != 0;
}

std::optional<std::string> read_setting(Database& database, std::string_view name) {
  std::optional<std::string> value;
  database("SELECT value FROM setting WHERE name = ?").with(name).first([&](const Statement& row) {
    value = row.text(0);
  });
  return value;
}

void Settings::set(std::string_view name, std::string_view value) {
  if (get(name) == value) return;
  write_("INSERT INTO setting VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value")
      .run(name, value);
}

std::map<std::string, Member> read_members(Database& database) {
  std::map<std::string, Member> all;
  database("SELECT * FROM member").with().each([&](const Statement& row) {
    all.emplace_hint(all.end(), row.text(0),
                     Member{row.is_null(1) ? std::nullopt : std::optional{row.real(1)}, row.as<bool>(2),
                            decode_labels(row.text(3))});
  });
  return all;
}

void Settings::set_member(const std::string& user, const Member& member) {
  write_(R"sql(
    INSERT INTO member VALUES (?, ?, ?, ?)
    ON CONFLICT (user) DO UPDATE SET share = excluded.share, paused = excluded.paused, labels = excluded.labels)sql")
      .run(user, member.share, member.paused, member.labels.empty() ? "" : encode_labels(member.labels));
}

std::int64_t Settings::add_token(const Token& token, std::string_view hash) {
  return write_(
             "INSERT INTO token (hash, role, user, account, any_user, created_us) VALUES (?, ?, ?, ?, ?, ?) "
             "RETURNING id")
      .with(Blob{hash}, token.role, token.user, token.account, token.any_user, token.created)
      .number()
      .value();
}

bool Settings::revoke_token(std::int64_t id) {
  tokens_seen_.clear();
  return write_("DELETE FROM token WHERE id = ?").run(id) > 0;
}

std::optional<Token> Settings::token_with(const std::string& hash) const {
  if (!tokens_seen_.contains(hash)) {
    write_.database()("SELECT * FROM token WHERE hash = ?").with(Blob{hash}).first([&](const Statement& row) {
      tokens_seen_.emplace(hash, token_in(row));
    });
  }
  const auto found = tokens_seen_.find(hash);
  return found == tokens_seen_.end() ? std::nullopt : std::optional{found->second};
}

std::vector<Token> Settings::tokens() const {
  std::vector<Token> all;
  write_.database()("SELECT * FROM token ORDER BY id").with().each([&](const Statement& row) {
    all.push_back(token_in(row));
  });
  return all;
}

}  // namespace fairfeed::store

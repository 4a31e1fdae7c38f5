#include "store/sqlite/shared/settings.h"

namespace fairfeed::store {
namespace {

Token token_in(const Statement& row) {
  return {row.integer(0),           row.as<Role>(2), std::string{row.text(3)},
          std::string{row.text(4)}, row.as<bool>(5), WallTime{row.as<core::Duration>(6)}};
}

}  // namespace

bool is_shared(Database& database) {
  return database.integer("SELECT 1 FROM setting WHERE name = 'grouping_number'") != 0;
}

std::optional<std::string> Settings::get(std::string_view name) const {
  std::optional<std::string> value;
  write_.database()("SELECT value FROM setting WHERE name = ?").with(name).first([&](const Statement& row) {
    value = row.text(0);
  });
  return value;
}

void Settings::set(std::string_view name, std::string_view value) {
  if (get(name) != value) write_("INSERT OR REPLACE INTO setting VALUES (?, ?)").run(name, value);
}

void Settings::forget_usage_not_on(const std::string& basis) {
  write_("DELETE FROM standing WHERE basis != ?").run(basis);
}

std::map<std::string, Member> Settings::members() const {
  std::map<std::string, Member> all;
  write_.database()("SELECT * FROM member").with().each([&](const Statement& row) {
    all.emplace_hint(all.end(), row.text(0),
                     Member{row.is_null(1) ? std::nullopt : std::optional{row.real(1)}, row.as<bool>(2),
                            decode_labels(row.text(3))});
  });
  return all;
}

void Settings::set_member(const std::string& user, const Member& member) {
  write_("INSERT OR REPLACE INTO member VALUES (?, ?, ?, ?)")
      .run(user, member.share, member.paused, member.labels.empty() ? "" : encode_labels(member.labels));
}

std::int64_t Settings::add_token(const Token& token, std::string_view hash) {
  write_("INSERT INTO token VALUES (NULL, ?, ?, ?, ?, ?, ?)")
      .run(Blob{hash}, token.role, token.user, token.account, token.any_user, token.created);
  return write_.database().last_id();
}

bool Settings::revoke_token(std::int64_t id) { return write_("DELETE FROM token WHERE id = ?").run(id) > 0; }

std::optional<Token> Settings::token_with(std::string_view hash) const {
  std::optional<Token> found;
  write_.database()("SELECT * FROM token WHERE hash = ?").with(Blob{hash}).first([&](const Statement& row) {
    found = token_in(row);
  });
  return found;
}

std::vector<Token> Settings::tokens() const {
  std::vector<Token> all;
  write_.database()("SELECT * FROM token ORDER BY id").with().each([&](const Statement& row) {
    all.push_back(token_in(row));
  });
  return all;
}

}  // namespace fairfeed::store

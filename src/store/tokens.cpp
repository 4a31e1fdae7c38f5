#include "store/tokens.h"

#include <sodium.h>

#include <array>
#include <stdexcept>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace fairfeed::store {
namespace {

Token token_in(const Statement& row) {
  return {row.integer(0),           row.as<Role>(2), std::string{row.text(3)},
          std::string{row.text(4)}, row.as<bool>(5), job::WallTime{row.as<core::Duration>(6)}};
}

void start_sodium() {
  if (sodium_init() < 0) throw std::runtime_error("cannot start libsodium");
}

}  // namespace

std::string make_token() {
  start_sodium();
  std::array<unsigned char, 32> secret{};
  randombytes_buf(secret.data(), secret.size());
  return fmt::format("ff_{:02x}", fmt::join(secret, ""));
}

std::string hash_of(std::string_view token) {
  start_sodium();
  std::array<unsigned char, crypto_generichash_BYTES> hash{};
  crypto_generichash(hash.data(), hash.size(), reinterpret_cast<const unsigned char*>(token.data()),
                     token.size(), nullptr, 0);
  return {hash.begin(), hash.end()};
}

std::int64_t Tokens::add(const Token& token, std::string_view hash) {
  return transaction()
      .write(
          R"(INSERT INTO token (hash, role, "user", account, any_user, created_us) VALUES ($1, $2, $3, $4, $5, $6) RETURNING id)")
      .with(Blob{hash}, token.role, token.user, token.account, token.any_user, token.created)
      .number()
      .value();
}

bool Tokens::revoke(std::int64_t id) {
  seen_.clear();
  return transaction().write("DELETE FROM token WHERE id = $1").run(id) > 0;
}

std::optional<Token> Tokens::find(const std::string& hash) const {
  if (!seen_.contains(hash))
    transaction()
        .read("SELECT * FROM token WHERE hash = $1")
        .with(Blob{hash})
        .first([&](const Statement& row) { seen_.emplace(hash, token_in(row)); });
  const auto found = seen_.find(hash);
  return found == seen_.end() ? std::nullopt : std::optional{found->second};
}

bool Tokens::has_other_without_account(const std::string& user) const {
  return transaction()
      .read(R"(SELECT 1 FROM token WHERE role = $1 AND account = '' AND "user" != $2 LIMIT 1)")
      .with(Role::user, user)
      .number()
      .has_value();
}

std::vector<Token> Tokens::all() const {
  std::vector<Token> tokens;
  transaction().read("SELECT * FROM token ORDER BY id").with().each([&](const Statement& row) {
    tokens.push_back(token_in(row));
  });
  return tokens;
}

}  // namespace fairfeed::store

#include "store/sessions.h"

#include <algorithm>
#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "core/limits.h"
#include "store/settings.h"

namespace fairfeed::store {
namespace {

using NamedSession = std::pair<std::string, Session>;

std::string session_name(const std::string& hash) {
  return fmt::format("session {:02x}", fmt::join(std::as_bytes(std::span{hash}), ""));
}

Session session_from(std::string_view text) {
  const nlohmann::json saved = nlohmann::json::parse(text);
  return {saved.at("caller"),   saved.at("name"),    saved.at("role"),
          saved.at("any_user"), saved.at("is_link"), WallTime{core::Duration{saved.at("until_us")}}};
}

std::vector<NamedSession> all_sessions(Database& database) {
  std::vector<NamedSession> all;
  database("SELECT name, value FROM setting WHERE name > 'session ' AND name < 'session!'")
      .with()
      .each([&](const Statement& row) { all.emplace_back(row.text(0), session_from(row.text(1))); });
  return all;
}

bool remove_setting(Transaction& transaction, const std::string& name) {
  return transaction.write("DELETE FROM setting WHERE name = $1").run(name) > 0;
}

}  // namespace

void Sessions::add(const std::string& hash, const Session& session, WallTime now) {
  std::vector<NamedSession> all = all_sessions(transaction_.database());
  std::ranges::sort(all, std::greater{}, [](const NamedSession& each) { return each.second.until; });
  std::size_t own = 1;
  for (const auto& [name, other] : all) {
    const bool is_alike = other.caller == session.caller && other.is_link == session.is_link;
    if (other.until <= now || (is_alike && ++own > limits::max_sessions_of_a_caller))
      remove_setting(transaction_, name);
  }
  const nlohmann::json saved{
      {"caller", session.caller},   {"name", session.name},
      {"role", session.role},       {"any_user", session.any_user},
      {"is_link", session.is_link}, {"until_us", session.until.time_since_epoch().count()}};
  write_setting(transaction_.begin(), session_name(hash),
                saved.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

std::optional<Session> Sessions::find(const std::string& hash) const {
  const std::optional<std::string> saved = read_setting(transaction_.database(), session_name(hash));
  return saved ? std::optional{session_from(*saved)} : std::nullopt;
}

bool Sessions::remove(const std::string& hash) { return remove_setting(transaction_, session_name(hash)); }

void Sessions::remove_those_of(const std::string& caller) {
  for (const auto& [name, session] : all_sessions(transaction_.database())) {
    if (session.caller == caller) remove_setting(transaction_, name);
  }
}

}  // namespace fairfeed::store

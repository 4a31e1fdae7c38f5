// The routes that manage tokens.
#include "store/tokens.h"

#include <fmt/core.h>

#include "api/access.h"
#include "text/spelling.h"

namespace fairfeed::api {
namespace {

Json token_json(const store::Token& token) {
  return {{"id", token.id},           {"role", name_of(token.role)}, {"user", token.user},
          {"account", token.account}, {"any_user", token.any_user},  {"created", seconds(token.created)}};
}

}  // namespace

Result list_tokens(Call& call) {
  Json tokens = Json::array();
  std::map<std::string, std::vector<std::string>> roles =
      store::read_roles(call.service.transaction().database());
  for (const store::Token& token : call.records.tokens.all())
    tokens.emplace_back(token_json(token))["db_roles"] = roles[token.user];
  return json_reply({{"tokens", tokens}});
}

// An admin who signed in with a token must not gain another Unix account by creating a token for it.
Result create_token(Call& call) {
  const Fields fields{call.input, {"role", "user", "account", "any_user", "db_role"}};
  const std::string role = fields.required("role");
  const auto* known = std::ranges::find(role_names, role);
  if (known == role_names.end()) refuse_field("role", "is unknown; " + text::suggestion(role, role_names));
  store::Token token{0,
                     static_cast<Role>(known - role_names.begin()),
                     fields.text("user"),
                     fields.text("account"),
                     fields.flag("any_user"),
                     call.service.now().wall};
  if (!token.account.empty() && !call.caller().token_hash.empty() && token.account != call.caller().account) {
    throw Refusal(Fault::forbidden,
                  "only the queue's owner or root, on its machine, may give a token another account");
  }

  const std::string secret = store::make_token();
  const std::string hash = store::hash_of(secret);
  const std::string db_role = fields.text("db_role");
  if (fields.has("db_role") && (db_role.empty() || !token.any_user || token.role == Role::worker))
    refuse_field("db_role", "must name a role, and needs a token that may submit for any user");
  if (token.user.empty()) token.user = token.account.empty() ? db_role : token.account;
  if (token.user.empty())
    token.user = fmt::format("{}-{:02x}{:02x}{:02x}", role, static_cast<unsigned char>(hash[0]),
                             static_cast<unsigned char>(hash[1]), static_cast<unsigned char>(hash[2]));
  token.id = call.records.tokens.add(token, hash);
  // The role stays joined to the name, so the token can be replaced by another of that name.
  if (!db_role.empty())
    store::write_setting(call.service.transaction().begin(), store::setting_of_role(db_role), token.user);
  Json shown = token_json(token);
  shown["token"] = secret;
  if (token.role == Role::user && token.account.empty() && call.service.options().owner == "root" &&
      call.records.tokens.has_other_without_account(token.user))
    shown["warning"] =
        "this token's commands and another user's both run as `nobody`, so each can change the other's "
        "files, and "
        "on many machines read its secrets or kill it; unless they submit only payloads, give each token an "
        "--account";
  return json_reply(shown);
}

Result revoke_token(Call& call) {
  const std::int64_t id = number_in_path(call);
  if (!call.records.tokens.revoke(id))
    throw Refusal(Fault::not_found, fmt::format("there is no token {}; see `fairfeed token list`", id));
  call.records.sessions.remove_those_of(queue::caller_id(id));
  call.service.turn_away(queue::caller_id(id));
  return json_reply({{"revoked", id}});
}

}  // namespace fairfeed::api

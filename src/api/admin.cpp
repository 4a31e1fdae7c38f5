// The routes that manage pauses, shares, the policy and tokens.
#include <fmt/core.h>

#include "api/access.h"
#include "policy/draw.h"
#include "store/tokens.h"
#include "text/spelling.h"

namespace fairfeed::api {
namespace {

Result set_paused(Call& call, bool paused) {
  const Fields fields{call.input, {"user"}};
  if (!fields.has("user")) {
    call.service.set_paused(paused);
    return json_reply({{"paused", paused}, {"user", nullptr}});
  }
  const std::string user = fields.required("user");
  store::Member member = call.service.configuration().member(user);
  member.paused = paused;
  call.service.set_member(user, member);
  return json_reply({{"paused", paused}, {"user", user}});
}

Json token_json(const store::Token& token) {
  return {{"id", token.id},           {"role", name_of(token.role)}, {"user", token.user},
          {"account", token.account}, {"any_user", token.any_user},  {"created", seconds(token.created)}};
}

Json policy_json(const std::string& name, const queue::Rules& rules) {
  return {{"name", name}, {"text", rules.text()}, {"tree", policy::draw(rules.spec())}};
}

}  // namespace

Result pause_queue(Call& call) { return set_paused(call, true); }
Result resume_queue(Call& call) { return set_paused(call, false); }

Result set_share(Call& call) {
  const Fields fields{call.input, {"user", "share", "labels"}};
  const std::string user = fields.required("user");
  store::Member member = call.service.configuration().member(user);
  if (const std::optional<double> share = fields.real("share")) {
    if (!core::is_share(*share)) refuse_field("share", "must be from 0.000001 to 1000000000");
    if (!call.service.rules().share_of(user))
      throw Refusal(
          Fault::conflict,
          "the policy in force gives users no shares; apply one with a fair_share or drf node by user");
    member.share = share;
  }
  std::map<std::string, std::string> labels{member.labels.begin(), member.labels.end()};
  for (const auto& [name, value] : fields.labels("labels")) labels[name] = value;
  std::erase_if(labels, [](const auto& label) { return label.second.empty(); });
  member.labels.assign(labels.begin(), labels.end());
  queue::check_labels(member.labels);
  call.service.set_member(user, member);
  const std::optional<double> share = member.share ? member.share : call.service.rules().share_of(user);
  return json_reply({{"user", user}, {"share", share ? Json(*share) : Json{}}, {"labels", labels}});
}

Result show_policy(Call& call) {
  return json_reply(policy_json(call.service.configuration().policy_name(), call.service.rules()));
}

Result apply_policy(Call& call) {
  const Fields fields{call.input, {"name", "text"}};
  const queue::PolicyFile policy{fields.has("name") ? fields.text("name", PATH_MAX) : "policy",
                                 fields.required("text", limits::max_body_bytes)};
  call.service.apply(policy);
  return json_reply(policy_json(policy.name, queue::Rules{policy.name, policy.text, ""}));
}

Result list_tokens(Call& call) {
  Json tokens = Json::array();
  for (const store::Token& token : call.records.tokens.all()) tokens.push_back(token_json(token));
  return json_reply({{"tokens", tokens}});
}

// An admin who signed in with a token must not gain another Unix account by creating a token for it.
Result create_token(Call& call) {
  const Fields fields{call.input, {"role", "user", "account", "any_user"}};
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
  if (token.user.empty()) token.user = token.account;
  if (token.user.empty())
    token.user = fmt::format("{}-{:02x}{:02x}{:02x}", role, static_cast<unsigned char>(hash[0]),
                             static_cast<unsigned char>(hash[1]), static_cast<unsigned char>(hash[2]));
  token.id = call.records.tokens.add(token, hash);
  Json shown = token_json(token);
  shown["token"] = secret;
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

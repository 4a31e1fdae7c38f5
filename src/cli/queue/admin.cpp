// `fairfeed pause`, `resume`, `share`, `policy apply`, `policy show` and `token`
#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include "cli/flag.h"
#include "cli/policy_options.h"
#include "cli/queue/session.h"
#include "policy/draw.h"
#include "policy/read.h"
#include "text/say.h"
#include "text/table.h"

namespace fairfeed::cli {
namespace {

Json word_json(const Word& word) { return word ? Json(*word) : Json{}; }

void pass_on_warning(const Json& reply) {
  if (reply.contains("warning")) text::say(reply.at("warning").get<std::string>(), text::Severity::warning);
}

int set_paused(const QueueFlags& flags, const char* path, std::string_view verb) {
  const client::Query named = filter_of(flags);
  const Json reply = Session{flags, Session::IfAbsent::create}.post(path, named);
  pass_on_warning(reply);
  return print_either(
      flags, reply,
      fmt::format("{} {}", verb,
                  named.empty() ? "the queue" : "the jobs of " + text::quote(named.begin()->second)));
}

// Returns the change that only /v1/users can make, which is empty if the flags ask for none.
Json limits_in(const QueueFlags& flags) {
  Json change = Json::object();
  for (const std::string& what : flags.unset) {
    if (what != "share" && what != "labels" && what != "max-running" && what != "rate")
      refuse_flag("--unset", what, "write share, labels, max-running or rate");
    change[what == "max-running" ? "max_running" : what] = nullptr;
  }
  if (flags.max_running) change["max_running"] = *flags.max_running;
  if (flags.rate) change["rate"] = *flags.rate;
  return change;
}

}  // namespace

int pause_queue(const QueueFlags& flags) { return set_paused(flags, "/v1/pause", "paused"); }
int resume_queue(const QueueFlags& flags) { return set_paused(flags, "/v1/resume", "resumed"); }

// The whole change goes in one request, so that a refusal leaves none of it.
int set_share(const QueueFlags& flags) {
  Session session{flags, Session::IfAbsent::create};
  Json change{{"user", word_json(flags.user)}};
  if (flags.share) change["share"] = *flags.share;
  if (!flags.labels.empty()) change["labels"] = pairs_in("--label", flags.labels);
  Json limits = limits_in(flags);
  if (!limits.empty()) {
    limits.update(std::exchange(change, {{"user", word_json(flags.user)}}));
    session.post("/v1/users", {{"users", Json::array({limits})}});
  }
  Json reply = session.post("/v1/share", change);
  std::string said =
      shown(reply.at("user")) + (reply.at("share").is_null()
                                     ? " has no share"
                                     : fmt::format(" has a share of {}", reply.at("share").get<double>()));
  for (const auto& [name, value] : reply.at("labels").items())
    said += fmt::format(", {}={}", text::printable(name), shown(value));
  if (const Json most = reply.value("max_running", Json{}); !most.is_null())
    said += ", at most " + most.dump() + " running";
  if (const Json rate = reply.value("rate", Json{}); !rate.is_null()) said += ", a rate of " + shown(rate);
  return print_either(flags, reply, said);
}

int apply_policy(const QueueFlags& flags) {
  const PolicyText policy = load_policy_text(flags.policy.value_or(""));
  const policy::Spec spec = policy::read_policy(policy.name, policy.text);
  warn_of_bounds(spec);
  const std::string tree = policy::draw(spec);
  const std::string body =
      client::encoded({{"name", std::filesystem::path{policy.name}.filename()}, {"text", policy.text}});
  const Json reply =
      Json::parse(Session{flags, Session::IfAbsent::create}.send("PUT", "/v1/policy", {}, body));
  pass_on_warning(reply);
  return print_either(flags, reply, tree + "\nin force");
}

int show_policy(const QueueFlags& flags) {
  const Json reply = Session{flags}.get("/v1/policy");
  const std::string text = reply.at("text");
  return print_either(flags, reply, text.substr(0, text.find_last_not_of('\n') + 1));
}

int create_token(const QueueFlags& flags) {
  Json wanted{{"role", word_json(flags.role)},
              {"user", word_json(flags.user)},
              {"account", word_json(flags.account)},
              {"any_user", flags.any_user}};
  if (flags.db_role) wanted["db_role"] = *flags.db_role;
  const Json reply = Session{flags, Session::IfAbsent::create}.post("/v1/tokens", wanted);
  if (!flags.json)
    text::say(fmt::format("fairfeed: token {}, for {}. It is not stored, so keep it now.",
                          reply.at("id").dump(), shown(reply.at("user"))));
  pass_on_warning(reply);
  return print_either(flags, reply, shown(reply.at("token")));
}

int list_tokens(const QueueFlags& flags) {
  const Json reply = Session{flags}.get("/v1/tokens");
  std::vector<Words> cells{{"id", "role", "user", "account", "made"}};
  for (const Json& token : reply.at("tokens")) {
    std::string user = shown(token.at("user")) + (token.at("any_user") == true ? " (any)" : "");
    for (const Json& role : token.value("db_roles", Json::array())) user += " (role " + shown(role) + ")";
    cells.push_back({token.at("id").dump(), shown(token.at("role")), user,
                     shown(token.at("account")).empty() ? "-" : shown(token.at("account")),
                     fmt::format("{:%F}", fmt::gmtime(token.at("created").get<std::time_t>()))});
  }
  return print_either(flags, reply, fmt::format("{}", fmt::join(text::align(cells, 4), "\n")));
}

int revoke_token(const QueueFlags& flags) {
  const std::int64_t id = whole_flag("ID", flags.ids.at(0), 1, limits::max_whole);
  return print_either(flags, Json::parse(Session{flags}.send("DELETE", fmt::format("/v1/tokens/{}", id))),
                      fmt::format("revoked token {}", id));
}

}  // namespace fairfeed::cli

// The routes that manage pauses and the policy.
#include <fmt/core.h>

#include "api/access.h"
#include "api/selection.h"
#include "policy/draw.h"
#include "text/display.h"

namespace fairfeed::api {
namespace {

bool has_seen_handler(const Service& service, const std::string& handler) {
  return service.handler_figures().all().contains(handler) ||
         std::ranges::any_of(service.busy_streams(""), [&](const store::StreamRecord& stream) {
           return core::handler_in(stream.need) == handler;
         });
}

Result set_paused(Call& call, bool paused) {
  const Fields fields{call.input, {"user", "handler", "label"}};
  const Contents named = contents_from(fields);
  if (static_cast<int>(fields.has("user")) + static_cast<int>(fields.has("handler")) +
          static_cast<int>(fields.has("label")) >
      1)
    throw Refusal(Fault::invalid, "name at most one of a user, a handler and a label");
  Json reply{{"paused", paused}, {"user", nullptr}};
  if (fields.has("user")) {
    const std::string user = fields.required("user");
    store::Member member = call.service.configuration().member(user);
    member.paused = paused;
    call.service.set_members({{user, member}});
    reply["user"] = user;
  } else if (named.label) {
    call.service.set_paused_label(*named.label, paused);
  } else if (!named.handler.empty()) {
    call.service.set_paused_handler(named.handler, paused);
    if (paused && !has_seen_handler(call.service, named.handler)) {
      reply["warning"] = fmt::format(
          "no job of the handler {} is queued, or has run since the server started; the name must be exactly "
          "a job's --handler, or MODULE.FUNCTION for a Python function",
          text::quote(named.handler));
    }
  } else {
    call.service.set_paused(paused);
  }
  return json_reply(reply);
}

Json policy_json(const std::string& name, const queue::Rules& rules) {
  return {{"name", name}, {"text", rules.text()}, {"tree", policy::draw(rules.spec())}};
}

std::string warning_of_set_shares(const Service& service, const queue::Rules& rules) {
  std::string warning;
  std::size_t count = 0;
  for (const auto& [user, member] : service.configuration().members()) {
    if (!member.share || !rules.names_share_of(user) || member.share == rules.share_of(user) || ++count > 1)
      continue;
    warning = fmt::format(
        "the share of {} stays {}, as it was set by hand; for the policy's {}, run `fairfeed share {} "
        "--unset share`",
        text::quote(user), *member.share, rules.share_of(user).value_or(1),
        text::printable(text::shell_word(user)));
  }
  return count > 1 ? fmt::format("{}; and likewise for {} more", warning, count - 1) : warning;
}

}  // namespace

Result pause_queue(Call& call) { return set_paused(call, true); }
Result resume_queue(Call& call) { return set_paused(call, false); }

Result show_policy(Call& call) {
  return json_reply(policy_json(call.service.configuration().policy_name(), call.service.rules()));
}

Result apply_policy(Call& call) {
  const Fields fields{call.input, {"name", "text"}};
  const queue::PolicyFile policy{fields.has("name") ? fields.text("name", PATH_MAX) : "policy",
                                 fields.required("text", limits::max_body_bytes)};
  call.service.apply(policy);
  const queue::Rules rules{policy.name, policy.text, ""};
  Json reply = policy_json(policy.name, rules);
  if (const std::string warning = warning_of_set_shares(call.service, rules); !warning.empty())
    reply["warning"] = warning;
  return json_reply(reply);
}

}  // namespace fairfeed::api

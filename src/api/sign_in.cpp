// The routes for signing in to the dashboard. A link's secret works once, and is exchanged for a session's
// secret, so nothing usable is left in a terminal or a browser's history.
#include "api/access.h"
#include "store/tokens.h"

namespace fairfeed::api {
namespace {

std::string add_session(Call& call, bool is_link, Duration lasts) {
  const Caller& caller = call.caller();
  const WallTime now = call.service.now().wall;
  std::string secret = store::make_token();
  call.records.sessions.add(store::hash_of(secret),
                            {caller.id, caller.name, caller.role, caller.any_user, is_link, now + lasts},
                            now);
  return secret;
}

}  // namespace

Result make_link(Call& call) {
  const Fields fields{call.input, {"with_url"}};
  const queue::Options& options = call.service.options();
  if (!options.serving)
    throw Refusal(Fault::unavailable, "the dashboard is part of the server; start `fairfeed serve`");
  return json_reply({{"url", fields.flag("with_url") ? Json(options.dashboard_url()) : Json{}},
                     {"code", add_session(call, true, limits::link_lasts)},
                     {"expires_in", seconds(limits::link_lasts)}});
}

Result begin_session(Call& call) {
  if (call.caller().pass != queue::Pass::link || !call.records.sessions.remove(call.caller().token_hash))
    throw Refusal(Fault::unknown_caller,
                  "this needs a link that has not been used; run `fairfeed dashboard`");
  return json_reply({{"token", add_session(call, false, limits::session_lasts)},
                     {"expires_in", seconds(limits::session_lasts)}});
}

Result show_caller(Call& call) {
  return json_reply({{"name", call.caller().name}, {"role", name_of(call.caller().role)}});
}

Result end_session(Call& call) {
  if (call.caller().pass == queue::Pass::session) call.records.sessions.remove(call.caller().token_hash);
  return json_reply(Json::object());
}

}  // namespace fairfeed::api

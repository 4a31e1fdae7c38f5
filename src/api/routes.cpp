#include "api/routes.h"

#include <array>

#include <fmt/core.h>

#include "core/limits.h"
#include "openapi.h"
#include "text/display.h"

namespace fairfeed::api {
namespace {

using enum Who;
using enum Effect;

Result describe_api(Call& /*call*/) { return Reply{200, std::string{openapi}}; }
Result ping(Call& /*call*/) { return json_reply(Json::object()); }

constexpr std::array routes{
    Route{"GET", "/v1/ping", anyone, reads, ping},
    Route{"GET", "/v1/openapi.json", anyone, reads, describe_api},
    Route{"POST", "/v1/jobs", users, writes, submit},
    Route{"POST", "/v1/uploads", users, writes, begin_upload},
    Route{"POST", "/v1/uploads/{}/commit", users, writes, commit_upload},
    Route{"DELETE", "/v1/uploads/{}", users, writes, discard_upload},
    Route{"GET", "/v1/status", users, scans, show_status},
    Route{"GET", "/metrics", anyone, scans, show_metrics},
    Route{"GET", "/v1/jobs", users, scans, list_jobs},
    Route{"GET", "/v1/jobs/{}", users, reads, show_job},
    Route{"GET", "/v1/jobs/{}/log", users, reads, read_log},
    Route{"GET", "/v1/jobs/{}/output", users, reads, read_log_part},
    Route{"GET", "/v1/jobs/{}/result", users, reads, read_result},
    Route{"GET", "/v1/jobs/{}/why", users, scans, explain_job},
    Route{"POST", "/v1/jobs/{}/input", users, reads, type_to_job},
    Route{"GET", "/v1/ps", users, scans, list_activity},
    Route{"GET", "/v1/events", users, scans, list_events},
    Route{"GET", "/v1/usage", users, scans, report_usage},
    Route{"GET", "/v1/workers", users, scans, list_workers},
    Route{"POST", "/v1/workers/drain", admins, writes, drain_worker},
    Route{"POST", "/v1/workers/resume", admins, writes, resume_worker},
    Route{"POST", "/v1/workers/dead", admins, writes, declare_dead},
    Route{"POST", "/v1/pilots", admins, writes, report_pilots},
    Route{"GET", "/v1/schedules", users, scans, list_schedules},
    Route{"POST", "/v1/schedules", users, writes, add_schedule},
    Route{"DELETE", "/v1/schedules", users, writes, remove_schedule},
    Route{"POST", "/v1/forecast", users, scans, forecast_job},
    Route{"POST", "/v1/cancel", users, writes_many, cancel_jobs},
    Route{"POST", "/v1/boost", users, writes_many, boost_jobs},
    Route{"POST", "/v1/retry", users, writes_many, retry_jobs},
    Route{"POST", "/v1/requeue", users, writes_many, requeue_jobs},
    Route{"POST", "/v1/signal", users, writes_many, signal_jobs},
    Route{"POST", "/v1/delete", users, writes_many, delete_jobs},
    Route{"POST", "/v1/wait", users, scans, await_jobs},
    Route{"POST", "/v1/pause", admins, writes, pause_queue},
    Route{"POST", "/v1/resume", admins, writes, resume_queue},
    Route{"POST", "/v1/share", admins, writes, set_share},
    Route{"GET", "/v1/users", admins, scans, list_users},
    Route{"POST", "/v1/users", admins, writes_many, set_users},
    Route{"GET", "/v1/policy", users, reads, show_policy},
    Route{"PUT", "/v1/policy", admins, writes_many, apply_policy},
    Route{"GET", "/v1/tokens", admins, reads, list_tokens},
    Route{"POST", "/v1/tokens", admins, writes, create_token},
    Route{"DELETE", "/v1/tokens/{}", admins, writes, revoke_token},
    Route{"POST", "/v1/lease", workers, writes, lease_jobs},
    Route{"POST", "/v1/heartbeat", workers, reads, renew_leases},
    Route{"POST", "/v1/complete", workers, writes, complete_leases},
    Route{"POST", "/v1/fail", workers, writes, fail_leases},
    Route{"POST", "/v1/leases/{}/log", workers, writes_bytes, append_log},
    Route{"POST", "/v1/leases/{}/result", workers, writes_bytes, append_result},

    // These routes are for the dashboard and the commands of the same release. They are not a public API.
    Route{"GET", "/internal/activity", users, scans, show_activity},
    Route{"GET", "/internal/tree", users, scans, show_tree},
    Route{"GET", "/internal/failures", users, scans, list_latest_failures},
    Route{"GET", "/internal/shares", users, scans, list_set_shares},
    Route{"DELETE", "/internal/shares", admins, writes, unset_share},
    Route{"POST", "/internal/what-if", admins, scans, try_policy},
    Route{"POST", "/internal/links", users, writes, make_link},
    Route{"POST", "/internal/session", users, writes, begin_session},
    Route{"GET", "/internal/session", users, reads, show_caller},
    Route{"DELETE", "/internal/session", users, writes, end_session},
    Route{"POST", "/internal/boards", admins, writes, open_slots},
    Route{"DELETE", "/internal/boards/{}", admins, writes, close_slots},
};

// Returns the segment of `path` that matches the pattern's {}, or nothing if the path does not match.
std::optional<std::string_view> match(std::string_view pattern, std::string_view path) {
  const std::size_t hole = pattern.find("{}");
  if (hole == std::string_view::npos)
    return pattern == path ? std::optional{std::string_view{}} : std::nullopt;
  const std::string_view tail = pattern.substr(hole + 2);
  if (path.size() <= hole + tail.size() || !path.starts_with(pattern.substr(0, hole)) ||
      !path.ends_with(tail))
    return std::nullopt;
  const std::string_view part = path.substr(hole, path.size() - hole - tail.size());
  return part.find('/') == std::string_view::npos ? std::optional{part} : std::nullopt;
}

// Restricts the dashboard's credentials. A link can only start a session. A session cannot create tokens or
// links, which could outlast it, and cannot submit or lease jobs.
void check_pass(const Route& found, const Call& call) {
  constexpr std::array<Action, 11> changes{cancel_jobs,  boost_jobs,  retry_jobs,   pause_queue,
                                           resume_queue, set_share,   unset_share,  apply_policy,
                                           try_policy,   end_session, begin_session};
  const Caller& caller = call.caller();
  if (caller.pass == queue::Pass::full) return;
  if (caller.until <= call.service.now().wall)
    throw Refusal(Fault::unknown_caller, "this sign-in has run out; run `fairfeed dashboard` again");
  const bool is_allowed = caller.pass == queue::Pass::link
                              ? found.handler == begin_session
                              : (found.method == "GET" && found.who != admins) ||
                                    std::ranges::find(changes, found.handler) != changes.end();
  if (!is_allowed)
    throw Refusal(Fault::forbidden, "the dashboard's secrets are not good for this; use a token");
}

void check_role(const Route& found, const Caller& caller) {
  if (found.who == anyone || caller.is_admin()) return;
  if (found.who == admins)
    throw Refusal(Fault::forbidden,
                  "only an admin may do this: the queue's owner, root, or a token of the role admin");
  if (found.who == workers && caller.role != Role::worker)
    throw Refusal(Fault::forbidden,
                  "only a worker may take jobs; ask an admin for a token of the role worker");
  if (found.who == users && caller.role != Role::user)
    throw Refusal(Fault::forbidden, "a worker's token only takes jobs and reports on them");
}

}  // namespace

std::span<const Route> all_routes() { return routes; }

void prepare(Call& call, const Route* route) {
  const Request& request = call.request;
  if (route == nullptr) {
    const bool has_path = std::ranges::any_of(
        routes, [&](const Route& other) { return match(other.path, request.path).has_value(); });
    throw Refusal(has_path ? Fault::wrong_method : Fault::not_found,
                  fmt::format("there is no route {} {}; see /v1/openapi.json",
                              text::clipped(request.method, 10), text::clipped(request.path, 60)));
  }
  check_pass(*route, call);
  check_role(*route, request.caller);
  if (request.body.size() > limits::max_body_bytes) throw body_too_large();
  for (const auto& [name, value] : request.query) {
    if (name.find('\0') != std::string::npos || value.find('\0') != std::string::npos)
      refuse_field(name, "has a NUL character");
  }
  call.part = match(route->path, request.path).value_or("");
  if (route->handler != submit)  // `submit` parses its own body, a job at a time
    call.input = parse_request(route->effect == writes_bytes ? Request{.query = request.query} : request);
  if (request.body.empty() && call.input.is_object()) {
    for (const char* name : {"request_id", "in_time"}) call.input.erase(name);  // see `in_query`
  }
  // These three bring in nobody else's jobs, so a run's queue can still be resumed after them.
  constexpr std::array<Action, 3> amendments{cancel_jobs, boost_jobs, retry_jobs};
  if (route->effect >= writes && std::ranges::find(amendments, route->handler) == amendments.end())
    call.service.make_shared();
}

const Route* route_of(const Request& request) {
  const auto* found = std::ranges::find_if(routes, [&](const Route& candidate) {
    return candidate.method == request.method && match(candidate.path, request.path);
  });
  return found == routes.end() ? nullptr : found;
}

std::string in_query(const Call& call, const char* name) {
  const auto found = call.request.query.find(name);
  return found == call.request.query.end() ? "" : found->second;
}

}  // namespace fairfeed::api

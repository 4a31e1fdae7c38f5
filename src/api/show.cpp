// The routes that show the queue's status and its jobs.
#include <algorithm>

#include <fmt/core.h>

#include "api/access.h"
#include "api/selection.h"
#include "job/codec.h"
#include "text/dates.h"
#include "text/spelling.h"

namespace fairfeed::api {
namespace {

using job::State;

constexpr std::size_t jobs_scanned = 4'000;
constexpr std::size_t attempts_scanned = 40'000;
constexpr std::size_t jobs_read_at_once = 100;
constexpr std::size_t bytes_listed = 1'000'000;
constexpr std::size_t bytes_of_an_id = 16;  // listing one dependency takes as long as this many bytes

Json counts_json(const store::Tally& tally, std::int64_t running) {
  return {{"queued", tally.unfinished - running},
          {"running", running},
          {"done", tally.done},
          {"failed", tally.failed},
          {"cancelled", tally.cancelled},
          {"service", seconds(tally.service)}};
}

Json workers_json(const queue::Dispatcher& dispatcher) {
  std::size_t workers = 0;
  std::size_t slots = 0;
  std::map<std::string, double> has;
  std::map<std::string, double> free;
  for (const auto& [key, worker] : dispatcher.workers()) {
    if (worker.leases == 0 && worker.polls == 0 && !worker.outlet) continue;
    workers += worker.slots() > 0 ? 1U : 0U;
    slots += worker.slots();
    if (worker.slots() == 0) continue;
    for (const auto& [name, amount] : worker.capacity.free()) {
      if (queue::is_kind(name)) continue;
      has[name] += worker.capacity.total()[name];
      free[name] += worker.mark == queue::Mark::none ? amount : 0;
    }
  }
  return {{"count", workers}, {"seats", slots}, {"has", has}, {"free", free}};
}

std::optional<State> state_from(const Fields& fields) {
  if (!fields.has("state")) return std::nullopt;
  std::vector<std::string_view> names;
  for (const State state :
       {State::held, State::queued, State::running, State::done, State::failed, State::cancelled}) {
    if (names.emplace_back(name_of(state)) == fields.text("state")) return state;
  }
  refuse_field("state", "is unknown; " + text::suggestion(fields.text("state"), names));
}

// Lists the running jobs straight from the claims, which are few, instead of scanning the table of jobs.
store::Scan scan_running(const store::Lookup& lookup, const store::Filter& filter, JobId from,
                         bool backwards) {
  std::vector<JobId> ids;
  for (const store::Claim& claim : lookup.all_claims()) {
    if (backwards ? claim.job < from : claim.job > from) ids.push_back(claim.job);
  }
  if (backwards) std::ranges::reverse(ids);
  return {lookup.matching(ids, filter)};
}

std::vector<JobId> listed_ids(const Fields& fields) {
  if (fields.has("before")) refuse_field("before", R"(cannot go with "ids")");
  const Json listed{{"ids", job::split_ids(fields.text("ids", limits::max_body_bytes))}};
  std::vector<JobId> ids = Fields{listed, {"ids"}}.ids("ids", limits::max_listed);
  std::erase_if(ids, [after = JobId{fields.whole("after", 0, limits::max_whole).value_or(0)}](JobId id) {
    return id <= after;
  });
  return ids;
}

// In a query even a number is text.
std::optional<WallTime> since_from(const Fields& fields) {
  const Json* given = fields.find("since");
  const bool is_a_date =
      given != nullptr && given->is_string() && text::looks_like_date(fields.text("since"));
  return given == nullptr || is_a_date
             ? fields.time("since")
             : Fields{Json{{"since", fields.real("since").value_or(0)}}, {"since"}}.time("since");
}

// Returns those of the jobs that are visible, are in the `wanted` state, and had not ended by `since`.
std::vector<JobId> passing(const store::Lookup& lookup, store::JobIds ids, std::optional<State> wanted,
                           std::optional<WallTime> since) {
  const std::map<JobId, State> states = lookup.states(ids);
  std::map<JobId, std::vector<store::AttemptRecord>> attempts;
  if (since) attempts = lookup.attempts(ids);
  std::vector<JobId> found;
  std::ranges::copy_if(ids, std::back_inserter(found), [&](JobId id) {
    const State state = states.at(id);
    const bool is_past =
        since && job::is_final(state) && (attempts[id].empty() || attempts[id].back().ended < since);
    return state != State::staged && state == wanted.value_or(state) && !is_past;
  });
  return found;
}

// Returns the ids to consider for a listing. The newest jobs are mostly still waiting, so a backward search
// for ended jobs scans the attempts instead.
store::Scan candidates_for(const Call& call, const Fields& fields, std::optional<State> wanted) {
  const store::Lookup& lookup = call.service.lookup();
  const store::Filter filter = filter_from(call, fields);
  if (fields.has("ids")) return {lookup.matching(listed_ids(fields), filter)};
  const bool backwards = fields.has("before");
  if (backwards && fields.has("after")) refuse_field("before", R"(cannot go with "after")");
  const JobId from{fields.whole(backwards ? "before" : "after", 0, limits::max_whole).value_or(0)};
  if (wanted == State::running) return scan_running(lookup, filter, from, backwards);
  if (!backwards) return lookup.scan(filter, from, jobs_scanned);
  if (!wanted || !job::is_final(*wanted) || !filter.batch.empty())
    return lookup.scan_back(filter, from, jobs_scanned);
  store::Scan scan = lookup.scan_back_ended(*wanted, from, attempts_scanned);
  if (scan.jobs.size() > jobs_scanned) {
    scan.jobs.resize(jobs_scanned);
    scan.next = scan.jobs.back();
  }
  scan.jobs = lookup.matching(scan.jobs, filter);
  return scan;
}

store::JobIds part_of(store::JobIds ids, std::size_t from, std::size_t most) {
  return ids.subspan(from, std::min(most, ids.size() - from));
}

// Returns `read()`, or an empty value if the database is damaged, so that the status can still say so.
template <class Read>
auto unless_damaged(const Call& call, Read read) -> decltype(read()) try {
  return read();
} catch (const store::DatabaseError& error) {
  if (!call.service.note_damage(error)) throw;
  return {};
}

// Returns the devices that each user's running jobs hold.
std::map<std::string, std::map<std::string, double>> devices_by_user(const Service& service) {
  std::vector<JobId> ids;
  for (const auto& [id, lease] : service.dispatcher().leases()) {
    if (lease.worker != nullptr && !lease.devices.empty()) ids.push_back(id);
  }
  std::map<std::string, std::map<std::string, double>> held;
  for (const store::JobRecord& job : service.lookup().jobs(ids)) {
    for (const auto& [name, amount] : job.need) {
      if (queue::is_device(name)) held[job.user][name] += amount;
    }
  }
  return held;
}

}  // namespace

Result show_status(Call& call) {
  const Fields fields{call.input, {"user", "search", "limit", "offset"}};
  const store::Tallies& tallies = call.service.tallies();
  if (fields.has("user"))
    return json_reply(status_json(call, {{tallies.of(fields.text("user")), fields.text("user")}}));
  return json_reply(status_json(
      call, tallies.users(static_cast<std::size_t>(fields.whole("limit", 0, limits::max_listed).value_or(50)),
                          static_cast<std::size_t>(fields.whole("offset", 0, limits::max_whole).value_or(0)),
                          fields.text("search"))));
}

Json status_json(const Call& call, std::vector<store::UserTotals> users) {
  const Service& service = call.service;
  const auto running =
      unless_damaged(call, [&] { return service.lookup().running(call.service.watch_of_leases()); });
  std::vector<std::string> names(users.size());
  std::ranges::transform(users, names.begin(), &store::UserTotals::user);
  const auto oldest = unless_damaged(call, [&] { return service.lookup().oldest_waiting(names); });

  auto devices = unless_damaged(call, [&] { return devices_by_user(service); });
  Json rows = Json::array();
  for (store::UserTotals& user : users) {
    const store::Running now = running.contains(user.user) ? running.at(user.user) : store::Running{};
    user.service += now.so_far;
    const store::Member& member = service.configuration().member(user.user);
    const std::optional<double> usual = service.rules().share_of(user.user);
    const queue::Served recent = service.meter().recent(user.user);
    Json& row = rows.emplace_back(counts_json(user, now.jobs));
    row.update({{"user", user.user},
                {"share", usual ? Json(member.share.value_or(*usual)) : Json{}},
                {"paused", member.paused},
                {"max_running", member.max_running > 0 ? Json(member.max_running) : Json{}},
                {"rate", member.rate.empty() ? Json{} : Json(member.rate)},
                {"devices", devices[user.user]},
                {"recent", {{"service", recent.service}, {"entitlement", recent.entitlement}}},
                {"oldest_wait", nullptr},
                {"oldest_job", nullptr}});
    if (!oldest.contains(user.user)) continue;
    const store::JobRecord& job = oldest.at(user.user);
    row["oldest_wait"] = std::max(seconds(service.now().wall - job.ready()), 0.0);
    if (call.caller().is_admin() || call.caller().name == job.user || call.caller().name == job.submitter)
      row["oldest_job"] = job.id;
  }

  store::Totals total = service.tallies().total();
  std::int64_t all_running = 0;
  for (const auto& [user, now] : running) {
    all_running += now.jobs;
    total.service += now.so_far;
  }
  Json paused_labels = Json::array();
  for (const auto& [name, value] : service.rules().divisions().paused_labels)
    paused_labels.push_back(fmt::format("{}={}", name, value));
  return {{"serving", service.options().serving},
          {"leader", service.options().name.empty() ? Json{} : Json(service.options().name)},
          {"paused", service.configuration().is_paused()},
          {"paused_handlers", service.configuration().paused_handlers()},
          {"paused_labels", paused_labels},
          {"failure", service.health().failure().empty() ? Json{} : Json(service.health().failure())},
          {"damage", service.health().damage().empty() ? Json{} : Json(service.health().damage())},
          {"caller", call.caller().name},
          {"uploading", total.staged},
          {"policy", service.configuration().policy_name()},
          {"workers", workers_json(service.dispatcher())},
          {"total", counts_json(total, all_running)},
          {"user_count", total.users},
          {"users", std::move(rows)}};
}

Result list_jobs(Call& call) {
  const Fields fields{
      call.input,
      {"user", "batch", "state", "search", "after", "before", "limit", "ids", "since", "handler", "label"}};
  const store::Lookup& lookup = call.service.lookup();
  const std::optional<State> wanted = state_from(fields);
  const auto limit = static_cast<std::size_t>(fields.whole("limit", 1, limits::max_listed).value_or(100));
  const std::optional<WallTime> since = since_from(fields);
  store::Scan scan = candidates_for(call, fields, wanted);
  narrow(call.service, contents_from(fields), scan);
  if (!fields.text("search").empty()) scan.jobs = lookup.mentioning(scan.jobs, fields.text("search"));

  std::vector<JobId> found;
  for (std::size_t at = 0; at < scan.jobs.size() && found.size() <= limit; at += 5 * jobs_read_at_once) {
    std::ranges::copy(passing(lookup, part_of(scan.jobs, at, 5 * jobs_read_at_once), wanted, since),
                      std::back_inserter(found));
  }
  std::vector<store::JobRecord> jobs;
  for (std::size_t bytes = 0; jobs.size() < std::min(found.size(), limit) && bytes <= bytes_listed;) {
    for (store::JobRecord& job :
         lookup.jobs(part_of(found, jobs.size(), std::min(jobs_read_at_once, limit - jobs.size())))) {
      if (bytes > bytes_listed) break;
      bytes += job.command.size() + bytes_of_an_id * job.after.size();
      for (const auto& [name, value] : job.labels) bytes += value.size();
      jobs.push_back(std::move(job));
    }
  }
  if (jobs.size() < found.size()) scan.next = jobs.back().id;
  return json_reply(
      {{"jobs", jobs_json(call.service, jobs)}, {"next", scan.next ? Json(*scan.next) : Json{}}});
}

// The latest few are nearly always enough, so more are read only if those are others', or were retried.
Result list_latest_failures(Call& call) {
  const Fields fields{call.input, {"limit"}};
  const auto limit = static_cast<std::size_t>(fields.whole("limit", 1, jobs_read_at_once).value_or(1));
  const store::Lookup& lookup = call.service.lookup();
  std::vector<JobId> found;
  for (const std::size_t reach : {jobs_read_at_once, jobs_scanned}) {
    found = passing(lookup, lookup.matching(lookup.latest_failures(reach), filter_from(call, fields)),
                    State::failed, std::nullopt);
    if (found.size() >= limit) break;
  }
  return json_reply({{"jobs", jobs_json(call.service, lookup.jobs(part_of(found, 0, limit)))}});
}

Result show_job(Call& call) {
  const store::JobRecord job = visible_job(call, JobId{number_in_path(call)});
  return json_reply(jobs_json(call.service, {&job, 1}).at(0));
}

}  // namespace fairfeed::api

// Showing the queue and its jobs.
#include <algorithm>

#include "queue/routes/access.h"
#include "text/spelling.h"

namespace fairfeed::queue {
namespace {

using store::State;

constexpr std::size_t jobs_scanned = 4'000;
constexpr std::size_t jobs_read_at_once = 100;
constexpr std::size_t bytes_listed = 1'000'000;

Json counts_json(const store::Tally& tally, std::int64_t running) {
  return {{"queued", tally.unfinished - running},
          {"running", running},
          {"done", tally.done},
          {"failed", tally.failed},
          {"cancelled", tally.cancelled},
          {"service", seconds(tally.service)}};
}

Json workers_json(const Crew& crew) {
  std::size_t workers = 0;
  std::size_t seats = 0;
  for (const auto& [key, station] : crew.stations()) {
    if (station.leases == 0 && station.polls == 0 && !station.board) continue;
    workers += station.seats() > 0 ? 1U : 0U;
    seats += station.seats();
  }
  return {{"count", workers}, {"seats", seats}};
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

// Those that are running are few, so they need no search.
store::Scan scan_running(const store::Lookup& lookup, const store::Filter& filter, JobId after) {
  std::vector<JobId> ids;
  for (const store::Claim& claim : lookup.all_claims()) {
    if (claim.job > after) ids.push_back(claim.job);
  }
  return {lookup.matching(ids, filter)};
}

store::JobIds part_of(store::JobIds ids, std::size_t from, std::size_t most) {
  return ids.subspan(from, std::min(most, ids.size() - from));
}

Json named_job_json(const Call& call) {
  const store::JobRecord job = visible_job(call, JobId{number_in_path(call)});
  return jobs_json(call.engine, {&job, 1}).at(0);
}

}  // namespace

Outcome show_status(Call& call) {
  const Fields fields{call.input, {"user", "limit", "offset"}};
  const Engine& engine = call.engine;
  const std::map<std::string, store::Running> running = engine.lookup.running(engine.now().wall);
  std::vector<store::UserTotals> users;
  if (fields.has("user")) {
    users.push_back({engine.writer.tallies().of(fields.text("user")), fields.text("user")});
  } else {
    users = engine.writer.tallies().users(
        static_cast<std::size_t>(fields.whole("limit", 0, 1'000).value_or(50)),
        static_cast<std::size_t>(fields.whole("offset", 0, limits::max_priority).value_or(0)));
  }
  std::vector<std::string> names(users.size());
  std::ranges::transform(users, names.begin(), &store::UserTotals::user);
  const std::map<std::string, WallTime> waiting_since = engine.lookup.waiting_since(names);

  Json rows = Json::array();
  for (store::UserTotals& user : users) {
    const store::Running now = running.contains(user.user) ? running.at(user.user) : store::Running{};
    user.service += now.so_far;
    const store::Member& member = engine.member(user.user);
    const std::optional<double> usual = engine.rules().share_of(user.user);
    const auto since = waiting_since.find(user.user);
    Json& row = rows.emplace_back(counts_json(user, now.jobs));
    row.update({{"user", user.user},
                {"share", usual ? Json(member.share.value_or(*usual)) : Json{}},
                {"paused", member.paused},
                {"oldest_wait", since != waiting_since.end()
                                    ? Json(std::max(seconds(engine.now().wall - since->second), 0.0))
                                    : Json{}}});
  }

  store::Totals total = engine.writer.tallies().total();
  std::int64_t all_running = 0;
  for (const auto& [user, now] : running) {
    all_running += now.jobs;
    total.service += now.so_far;
  }
  return json_reply({{"serving", engine.options.serving},
                     {"leader", engine.options.name.empty() ? Json{} : Json(engine.options.name)},
                     {"paused", engine.is_paused()},
                     {"failure", engine.failure().empty() ? Json{} : Json(engine.failure())},
                     {"policy", engine.policy_name()},
                     {"workers", workers_json(engine.crew)},
                     {"total", counts_json(total, all_running)},
                     {"user_count", total.users},
                     {"users", std::move(rows)}});
}

Outcome list_jobs(Call& call) {
  const Fields fields{call.input, {"user", "batch", "state", "after", "limit"}};
  const store::Lookup& lookup = call.engine.lookup;
  const store::Filter filter = filter_from(call, fields);
  const std::optional<State> wanted = state_from(fields);
  const auto limit = static_cast<std::size_t>(fields.whole("limit", 1, 1'000).value_or(100));
  const JobId after{fields.whole("after", 0, limits::max_priority).value_or(0)};
  store::Scan scan = wanted == State::running ? scan_running(lookup, filter, after)
                                              : lookup.scan(filter, after, jobs_scanned);

  std::vector<JobId> found;
  for (std::size_t at = 0; at < scan.jobs.size() && found.size() <= limit; at += 5 * jobs_read_at_once) {
    for (const auto& [id, state] : lookup.states(part_of(scan.jobs, at, 5 * jobs_read_at_once))) {
      if (state != State::staged && state == wanted.value_or(state)) found.push_back(id);
    }
  }
  std::vector<store::JobRecord> jobs;
  for (std::size_t bytes = 0; jobs.size() < std::min(found.size(), limit) && bytes <= bytes_listed;) {
    for (store::JobRecord& job :
         lookup.jobs(part_of(found, jobs.size(), std::min(jobs_read_at_once, limit - jobs.size())))) {
      if (bytes <= bytes_listed) bytes += jobs.emplace_back(std::move(job)).command.size();
    }
  }
  if (jobs.size() < found.size()) scan.next = jobs.back().id;
  return json_reply(
      {{"jobs", jobs_json(call.engine, jobs)}, {"next", scan.next ? Json(*scan.next) : Json{}}});
}

Outcome show_job(Call& call) { return json_reply(named_job_json(call)); }

Outcome read_log(Call& call) {
  const Fields fields{call.input, {"attempt", "offset"}};
  const Json job = named_job_json(call);
  const auto attempt = static_cast<int>(fields.whole("attempt", 1, INT_MAX).value_or(job.at("attempt")));
  const std::int64_t offset = fields.whole("offset", 0, limits::max_priority).value_or(0);
  return Reply{200, call.engine.logs->read({job.at("id"), attempt}, offset, limits::max_log_chunk), false};
}

}  // namespace fairfeed::queue

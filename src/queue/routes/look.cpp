// Showing the queue and its jobs.
#include <algorithm>

#include "os/capped_file.h"
#include "queue/routes/access.h"
#include "text/spelling.h"

namespace fairfeed::queue {
namespace {

using store::State;

constexpr std::size_t jobs_scanned = 4'000;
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
  store::Scan scan;
  for (const store::Claim& claim : lookup.claims()) {
    if (claim.job > after && lookup.matches(claim.job, filter)) scan.jobs.push_back(claim.job);
  }
  return scan;
}

}  // namespace

Outcome show_status(Call& call) {
  const Fields fields{call.input, {"user", "limit", "offset"}};
  const Engine& engine = call.engine;
  const std::map<std::string, store::Running> running = engine.lookup.running(engine.now().wall);
  std::vector<store::UserTotals> users;
  if (fields.has("user")) {
    users.push_back({engine.lookup.tally(fields.text("user")), fields.text("user")});
  } else {
    users = engine.lookup.users(fields.whole("limit", 0, 1'000).value_or(50),
                                fields.whole("offset", 0, limits::max_priority).value_or(0));
  }

  Json rows = Json::array();
  for (store::UserTotals& user : users) {
    const store::Running now = running.contains(user.user) ? running.at(user.user) : store::Running{};
    user.service += now.so_far;
    const store::Member& member = engine.member(user.user);
    const std::optional<double> usual = engine.rules().share_of(user.user);
    const std::optional<WallTime> since = engine.lookup.waiting_since(user.user);
    Json& row = rows.emplace_back(counts_json(user, now.jobs));
    row.update({{"user", user.user},
                {"share", usual ? Json(member.share.value_or(*usual)) : Json{}},
                {"paused", member.paused},
                {"oldest_wait", since ? Json(std::max(seconds(engine.now().wall - *since), 0.0)) : Json{}}});
  }

  store::Tally total = engine.lookup.total();
  std::int64_t all_running = 0;
  for (const auto& [user, now] : running) {
    all_running += now.jobs;
    total.service += now.so_far;
  }
  return json_reply({{"serving", engine.options.serving},
                     {"paused", engine.is_paused()},
                     {"failure", engine.failure().empty() ? Json{} : Json(engine.failure())},
                     {"policy", engine.policy_name()},
                     {"workers", workers_json(engine.crew)},
                     {"total", counts_json(total, all_running)},
                     {"user_count", total.staged},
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

  Json jobs = Json::array();
  std::size_t bytes = 0;
  for (const JobId id : scan.jobs) {
    const State state = lookup.state(id);
    if (state == State::staged || state != wanted.value_or(state)) continue;
    if (jobs.size() == limit || bytes > bytes_listed) {
      scan.next = jobs.back()["id"].get<JobId>();
      break;
    }
    const store::JobRecord job = lookup.job(id).value();
    bytes += job.command.size();
    jobs.push_back(job_json(call.engine, job));
  }
  return json_reply({{"jobs", std::move(jobs)}, {"next", scan.next ? Json(*scan.next) : Json{}}});
}

Outcome show_job(Call& call) {
  return json_reply(job_json(call.engine, visible_job(call, JobId{number_in_path(call)})));
}

Outcome read_log(Call& call) {
  const Fields fields{call.input, {"attempt", "offset"}};
  const store::JobRecord job = visible_job(call, JobId{number_in_path(call)});
  const std::int64_t attempt = fields.has("attempt")
                                   ? fields.whole("attempt", 1, INT_MAX).value_or(1)
                                   : job_json(call.engine, job)["attempt"].get<std::int64_t>();
  const std::int64_t offset = fields.whole("offset", 0, limits::max_priority).value_or(0);
  return Reply{200,
               os::read_part(call.engine.logs.path_of(job.id, static_cast<int>(attempt)), offset,
                             limits::max_log_chunk),
               false};
}

}  // namespace fairfeed::queue

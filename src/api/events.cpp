// The route that lists the changes of jobs' states, in order.
#include "api/access.h"

namespace fairfeed::api {
namespace {

constexpr std::int64_t events_read_at_once = 1'000;

struct Seen {
  job::Event event;  // its texts are not valid
  WallTime time;
  std::string reason;
};

Json event_json(const Seen& seen, const store::JobRecord& job) {
  const job::Event& event = seen.event;
  return {{"number", event.number},
          {"time", seconds(seen.time)},
          {"job", job.id},
          {"user", job.user},
          {"batch", job.batch},
          {"from", event.from > job::State::staged ? Json(name_of(event.from)) : Json{}},
          {"state", name_of(event.to)},
          {"runtime", event.ran ? Json(seconds(*event.ran)) : Json{}},
          {"reason", seen.reason.empty() ? Json{} : Json(seen.reason)}};
}

}  // namespace

// With no `after` it returns only the latest number. The events of a job go when the job is deleted.
Result list_events(Call& call) {
  const Fields fields{call.input, {"after", "user", "batch", "wait"}};
  const store::Filter filter = filter_from(call, fields);
  store::Database& database = call.service.transaction().database();
  const std::int64_t latest = store::last_stored_event(database);
  const std::int64_t after = fields.whole("after", 0, limits::max_whole).value_or(latest);
  if (after > latest) refuse_field("after", "is past the latest event, " + std::to_string(latest));
  const Duration wait = fields.duration("wait", limits::max_long_poll).value_or(Duration{});
  if (after == latest && fields.has("after") && wait > Duration::zero() && !call.out_of_time &&
      call.service.options().serving)
    return Later{wait};

  std::vector<Seen> all;
  std::vector<JobId> ids;
  std::int64_t next = after;
  std::optional<std::int64_t> first;
  const auto take = [&](const job::Event& event, WallTime time) {
    if (event.number >= first.emplace(first.value_or(event.number)) + events_read_at_once) return;
    next = event.number;
    if (event.to <= job::State::staged) return;
    all.push_back({event, time, std::string{event.reason}});
    ids.push_back(event.job);
  };
  store::read_events(database, after, take, after + events_read_at_once);

  job::sort_ids(ids);
  const std::vector<store::JobRecord> jobs =
      call.service.lookup().jobs(call.service.lookup().matching(ids, filter));
  Json events = Json::array();
  for (const Seen& seen : all) {
    const auto job = std::ranges::lower_bound(jobs, seen.event.job, {}, &store::JobRecord::id);
    if (job != jobs.end() && job->id == seen.event.job) events.push_back(event_json(seen, *job));
  }
  return json_reply({{"events", events},
                     {"next", next},
                     {"latest", latest},
                     {"missed", first.value_or(after + 1) - after - 1}});
}

}  // namespace fairfeed::api

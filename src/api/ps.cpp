// The route that shows everyone who has the machines, and who is waiting for them.
#include "api/access.h"
#include "job/codec.h"

namespace fairfeed::api {
namespace {

using job::State;

// Each start that is predicted takes a simulation.
constexpr std::size_t most_predicted = 16;

Json row_json(const Call& call, const store::JobRecord& job, State state, WallTime since) {
  return {{"id", job.id},
          {"user", job.user},
          {"state", name_of(state)},
          {"need", job::json_of(job.need)},
          {"time", std::max(seconds(call.service.now().wall - since), 0.0)},
          {"worker", nullptr},
          {"devices", Json::object()},
          {"cause", nullptr},
          {"starts_in", nullptr},
          {"batch", job.batch},
          {"command", job.command.substr(0, 1'000)}};
}

void add_running(const Call& call, std::size_t most, Json& rows) {
  const Service& service = call.service;
  std::vector<JobId> ids;
  for (const store::Claim& claim : service.lookup().all_claims()) {
    if (ids.size() < most) ids.push_back(claim.job);
  }
  for (const store::JobRecord& job : service.lookup().jobs(ids)) {
    const WallTime since = service.lookup().claim(job.id)->since.value_or(service.now().wall);
    Json& row = rows.emplace_back(row_json(call, job, State::running, since));
    const queue::Lease* lease = service.dispatcher().held_lease(job.id);
    if (lease == nullptr) continue;
    row.update({{"worker", lease->worker->alias}, {"devices", lease->devices}});
    if (lease->worker->is_silent(service.now().steady)) row["cause"] = "silent";
  }
}

// The streams share the rows, so that one user's sweep hides nobody else's job.
void add_queued(const Call& call, std::size_t most, Json& rows) {
  const Service& service = call.service;
  const std::vector<store::StreamRecord> streams = service.busy_streams("", static_cast<std::int64_t>(most));
  std::vector<feeder::PageWanted> wanted;
  wanted.reserve(streams.size());
  for (const store::StreamRecord& stream : streams)
    wanted.push_back({stream.id, {}, std::max<std::size_t>(most / streams.size(), 1)});
  std::size_t predicted = 0;
  for (const std::vector<feeder::Row>& page : service.lookup().pages(wanted)) {
    std::vector<JobId> ids(page.size());
    std::ranges::transform(page, ids.begin(), [](const feeder::Row& row) { return row.place.job; });
    for (const store::JobRecord& job : service.lookup().jobs(ids)) {
      const bool is_first = job.id == ids[0];
      rows.emplace_back(row_json(call, job, State::queued, job.ready()))
          .update(is_first ? cause_json(service, job, State::queued, ++predicted <= most_predicted)
                           : Json{{"cause", "own_line"}});
    }
  }
}

// What a job runs, and its batch, are shown only to those who may see the job.
void hide_others_work(const Call& call, Json& rows) {
  std::vector<JobId> ids;
  for (const Json& row : rows) ids.push_back(row.at("id"));
  const std::set<JobId> visible = visible_among(call.service.lookup(), call.caller(), ids);
  for (Json& row : rows) {
    if (!visible.contains(row.at("id"))) row["batch"] = row["command"] = nullptr;
  }
}

}  // namespace

Result list_activity(Call& call) {
  const Service& service = call.service;
  const auto most = static_cast<std::size_t>(
      Fields{call.input, {"limit"}}.whole("limit", 0, limits::max_listed).value_or(20));
  Json rows = Json::array();
  add_running(call, limits::max_listed, rows);
  add_queued(call, most, rows);
  for (const store::JobRecord& job :
       service.lookup().jobs(service.lookup().first_held(static_cast<std::int64_t>(most))))
    rows.emplace_back(row_json(call, job, State::held, job.submitted))
        .update(cause_json(service, job, State::held, false));
  hide_others_work(call, rows);
  return json_reply(
      {{"jobs", rows},
       {"more", std::max<std::int64_t>(service.tallies().total().unfinished - std::ssize(rows), 0)}});
}

}  // namespace fairfeed::api

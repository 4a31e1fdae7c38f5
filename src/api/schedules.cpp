// The routes for recurring jobs.
#include <fmt/format.h>

#include "api/access.h"
#include "job/codec.h"
#include "text/display.h"

namespace fairfeed::api {
namespace {

Json schedule_json(const store::ScheduleRecord& schedule) {
  const Json definition = Json::parse(schedule.definition);
  const job::Spec job = job::spec_from_request(definition.at("job"));
  return {{"name", schedule.name},
          {"owner", schedule.submitter},
          {"cron", definition.at("cron")},
          {"zone", definition.at("zone")},
          {job.is_payload ? "payload" : "command", job.command},
          {"next", seconds(schedule.next)},
          {"last_job", schedule.last_job == JobId{} ? Json{} : Json(schedule.last_job)},
          {"note", schedule.note.empty() ? Json{} : Json(schedule.note)}};
}

std::vector<store::ScheduleRecord> callers_schedules(const Call& call) {
  return store::read_schedules(call.service.transaction(),
                               call.caller().is_admin() ? "" : call.caller().name);
}

}  // namespace

Result list_schedules(Call& call) {
  Json all = Json::array();
  for (const store::ScheduleRecord& schedule : callers_schedules(call))
    all.push_back(schedule_json(schedule));
  return json_reply({{"schedules", all}});
}

Result add_schedule(Call& call) {
  const Fields fields{call.input, {"name", "cron", "zone", "job", "environment"}};
  if (!fields.has("job")) refuse_field("job", "is missing");
  const Json definition{{"cron", fields.required("cron")},
                        {"zone", fields.has("zone") ? fields.text("zone") : "UTC"},
                        {"job", call.input.at("job")},
                        {"environment", call.input.value("environment", Json{})}};
  return json_reply(schedule_json(
      call.service.recurring().add(call.caller(), fields.required("name"), definition, call.service.now())));
}

void remove_schedules_of(const Call& call, const std::string& user) {
  for (const store::ScheduleRecord& schedule : callers_schedules(call)) {
    const std::string named = job::spec_from_request(Json::parse(schedule.definition).at("job")).user;
    if ((named.empty() ? schedule.submitter : named) == user)
      store::delete_schedule(call.service.transaction(), schedule.submitter, schedule.name);
  }
}

Result remove_schedule(Call& call) {
  const Fields fields{call.input, {"name", "owner"}};
  const std::string name = fields.required("name");
  const std::string owner = fields.has("owner") ? fields.required("owner") : call.caller().name;
  if (owner != call.caller().name && !call.caller().is_admin())
    throw Refusal(Fault::forbidden, "only an admin may remove another's schedule");
  if (!store::delete_schedule(call.service.transaction(), owner, name))
    throw Refusal(
        Fault::not_found,
        fmt::format("{} has no schedule {}; see `fairfeed schedule list`, and for another's give --user",
                    text::quote(owner), text::quote(name)));
  return json_reply({{"removed", name}});
}

}  // namespace fairfeed::api

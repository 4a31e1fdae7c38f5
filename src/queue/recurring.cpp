#include "queue/recurring.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "job/codec.h"
#include "job/fields.h"
#include "queue/cron.h"

namespace fairfeed::queue {
namespace {

using job::Json;

Json json_of(const Caller& caller) {
  return {{"id", caller.id},
          {"role", caller.role},
          {"account", caller.account},
          {"any_user", caller.any_user},
          {"has_tables", caller.has_tables}};
}

Caller owner_of(const store::ScheduleRecord& schedule, const Json& stored) {
  return {.id = stored.at("id"),
          .name = schedule.submitter,
          .role = stored.at("role"),
          .account = stored.at("account"),
          .any_user = stored.at("any_user"),
          .has_tables = stored.at("has_tables")};
}

std::optional<WallTime> next_of(const Json& definition, WallTime now) {
  return Cron{definition.at("cron"), definition.at("zone")}.next_after(now);
}

}  // namespace

store::ScheduleRecord Recurring::add(const Caller& caller, const std::string& name, Json definition,
                                     Now now) {
  Json& asked = definition.at("job");
  if (asked.is_object() && asked.value("batch", Json{}).is_null()) asked["batch"] = name;
  const job::Spec job = job::spec_from_request(asked);
  if (!job.key.empty() || job.at || !job.after.empty() || job.has_terminal)
    throw Refusal(Fault::invalid, R"(a recurring job cannot have "key", "at", "after" or "terminal")");
  if (asked.contains("env"))
    asked["env"] = std::map<std::string, std::string>{job.variables.begin(), job.variables.end()};
  Submission trial{store_, configuration_, caller, {}, now};
  if (Json& given = definition["environment"]; !given.is_null()) {
    const job::Environment environment = job::environment_from_request(given);
    given = Json::parse(job::encode_environment(environment));  // without any credential
    trial.set_environment(environment);
  }
  Admission{store_, configuration_}.place(trial.rehearse(job));

  const std::optional<WallTime> next = next_of(definition, now.wall);
  if (!next) job::refuse_field("cron", "names a day that never comes");
  const std::vector<store::ScheduleRecord> own = store::read_schedules(transaction(), caller.name);
  const auto old = std::ranges::find(own, name, &store::ScheduleRecord::name);
  if (old == own.end() && std::ssize(own) >= limits::max_schedules_of_a_user)
    throw Refusal(Fault::too_many, fmt::format("you have {} schedules, the limit; remove one", own.size()));
  definition["caller"] = json_of(caller);
  store::ScheduleRecord schedule{
      caller.name, name, *next, old == own.end() ? JobId{} : old->last_job, "", definition.dump()};
  store::write_schedule(transaction(), schedule);
  next_ = {};
  return schedule;
}

void Recurring::remove_those_of(const std::string& caller) {
  for (const store::ScheduleRecord& schedule : store::read_schedules(transaction(), "")) {
    if (Json::parse(schedule.definition).at("caller").at("id") == caller)
      store::delete_schedule(transaction(), schedule.submitter, schedule.name);
  }
}

// A refusal, as under a new policy, skips only this one time. If it is of the zone, that is tried again
// daily.
void Recurring::fire_one(Now now) {
  std::optional<store::ScheduleRecord> schedule = store::first_schedule(transaction());
  next_ = schedule ? schedule->next : WallTime::max();
  if (!schedule || next_ > now.wall) return;
  const Json definition = Json::parse(schedule->definition);
  schedule->next = now.wall + std::chrono::days{1};
  transaction().begin_savepoint();
  try {
    schedule->next = next_of(definition, now.wall).value_or(schedule->next);
    submit(*schedule, definition, now);
    transaction().release_savepoint();
  } catch (const Refusal& refusal) {
    transaction().roll_back_savepoint();
    schedule->note = std::string{"its last job was refused: "} + refusal.what();
  }
  store::write_schedule(transaction(), *schedule);
}

void Recurring::submit(store::ScheduleRecord& schedule, const Json& definition, Now now) {
  const std::map<JobId, job::State> last = store_.lookup.states({&schedule.last_job, 1});
  if (!last.empty() && !job::is_final(last.begin()->second)) {
    schedule.note = fmt::format("its last time was skipped, as job {} had not ended",
                                static_cast<std::int64_t>(schedule.last_job));
    return;
  }
  Submission submission{store_, configuration_, owner_of(schedule, definition.at("caller")), {}, now};
  if (const Json& environment = definition.at("environment"); !environment.is_null())
    submission.set_environment(job::environment_from_request(environment));
  while (!submission.check_some(
      1, [&](std::size_t /*index*/) { return job::spec_from_request(definition.at("job")); }))
    continue;
  while (!submission.store_some()) continue;
  schedule.last_job = submission.ids().at(0);
  schedule.note.clear();
}

}  // namespace fairfeed::queue

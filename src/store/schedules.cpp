#include "store/schedules.h"

namespace fairfeed::store {
namespace {

ScheduleRecord schedule_in(const Statement& row) {
  return {std::string{row.text(0)}, std::string{row.text(1)}, WallTime{row.as<core::Duration>(2)},
          row.as<JobId>(3),         std::string{row.text(4)}, std::string{row.text(5)}};
}

}  // namespace

std::vector<ScheduleRecord> read_schedules(Transaction& transaction, const std::string& submitter) {
  std::vector<ScheduleRecord> all;
  transaction.read("SELECT * FROM schedule WHERE $1 = '' OR submitter = $1 ORDER BY submitter, name")
      .with(submitter)
      .each([&](const Statement& row) { all.push_back(schedule_in(row)); });
  return all;
}

std::optional<ScheduleRecord> first_schedule(Transaction& transaction) {
  std::optional<ScheduleRecord> first;
  transaction.read("SELECT * FROM schedule WHERE next_us = (SELECT min(next_us) FROM schedule) LIMIT 1")
      .with()
      .first([&](const Statement& row) { first = schedule_in(row); });
  return first;
}

void write_schedule(Transaction& transaction, const ScheduleRecord& schedule) {
  delete_schedule(transaction, schedule.submitter, schedule.name);
  transaction.write("INSERT INTO schedule VALUES ($1, $2, $3, $4, $5, $6)")
      .run(schedule.submitter, schedule.name, schedule.next, schedule.last_job, schedule.note,
           schedule.definition);
}

bool delete_schedule(Transaction& transaction, const std::string& submitter, const std::string& name) {
  return transaction.write("DELETE FROM schedule WHERE submitter = $1 AND name = $2").run(submitter, name) >
         0;
}

}  // namespace fairfeed::store

// The table `schedule`, which has the recurring jobs. queue/recurring.h says what they do.
#pragma once

#include <vector>

#include "store/record.h"
#include "store/transaction.h"

namespace fairfeed::store {

struct ScheduleRecord {
  std::string submitter;
  std::string name;
  WallTime next;     ///< When it is next due.
  JobId last_job{};  ///< The job that it last submitted, or zero.
  std::string note;  ///< Why it submitted nothing when it was last due, if so.
  std::string definition;
};

/// Returns the submitter's schedules by name, or everyone's if `submitter` is empty.
std::vector<ScheduleRecord> read_schedules(Transaction& transaction, const std::string& submitter);
/// Returns the schedule that is due first.
std::optional<ScheduleRecord> first_schedule(Transaction& transaction);

/// Stores a schedule, in place of any that has its submitter and name.
void write_schedule(Transaction& transaction, const ScheduleRecord& schedule);
/// Returns whether there was one.
bool delete_schedule(Transaction& transaction, const std::string& submitter, const std::string& name);

}  // namespace fairfeed::store

// The ids of a shared queue's jobs. None is given out twice, even after its job is deleted.
#pragma once

#include <vector>

#include "feeder/job.h"
#include "store/database.h"

namespace fairfeed::store {

/// Ascending, within a transaction, for jobs that are stored before the next call. In PostgreSQL an
/// application may take some in between.
std::vector<feeder::JobId> take_job_ids(Database& database, std::size_t count);

/// The highest that has been given out.
std::int64_t last_job_id(Database& database);

/// Before jobs are deleted, or with the last id of the queue that they were copied from.
void note_last_job(Database& database, std::int64_t id);

/// After rows have been stored with ids that were not taken here.
void pass_stored_ids(Database& database);

}  // namespace fairfeed::store

// Which jobs a caller may see, and how one is shown.
#pragma once

#include <string>

#include "queue/routes/routes.h"

namespace fairfeed::queue {

/// The number in the path.
std::int64_t number_in_path(const Call& call);

/// Throws the same Refusal for another's job as for one that does not exist.
store::JobRecord visible_job(const Call& call, JobId id);

/// By the members `user` and `batch`, within what the caller may see.
store::Filter filter_from(const Call& call, const Fields& fields);

std::string_view name_of(store::State state);

/// In words, how it ended.
std::string reason_of(const store::AttemptRecord& attempt);

Json job_json(const Engine& engine, const store::JobRecord& job);

}  // namespace fairfeed::queue

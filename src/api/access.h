// Helpers for the routes: which jobs a caller may see, and how a job is written as JSON.
#pragma once

#include <set>
#include <string>

#include "api/routes.h"

namespace fairfeed::api {

/// Returns the number that fills the {} in the route's path. Throws a Refusal if it is not a number.
std::int64_t number_in_path(const Call& call);

/// Returns the job. Throws a Refusal if it does not exist, or the caller may not see it.
store::JobRecord visible_job(const Call& call, JobId id);

/// Returns a filter from the request's `user` and `batch`, narrowed to the jobs that the caller may see.
store::Filter filter_from(const Call& call, const Fields& fields);

inline constexpr std::array<std::string_view, 3> role_names{"user", "worker", "admin"};
inline std::string_view name_of(Role role) { return role_names.at(static_cast<std::size_t>(role)); }

/// Returns a phrase that says how the attempt ended, such as "it exited with 1".
std::string reason_of(const job::Spec& job, const store::AttemptRecord& attempt);

/// Gives the unfinished jobs the labels that their users have now. A held job is stored with them only when
/// it is released.
void bring_labels_up_to_date(const Service& service, std::span<store::JobRecord> jobs);

/// Returns a JSON array of the jobs, each with its state and its attempts.
Json jobs_json(const Service& service, std::span<const store::JobRecord> stored);

}  // namespace fairfeed::api

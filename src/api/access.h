// Which jobs a caller may see, and how one is shown.
#pragma once

#include <set>
#include <string>

#include "api/routes.h"

namespace fairfeed::api {

/// The number in the path.
std::int64_t number_in_path(const Call& call);

/// Throws a Refusal unless the job exists and the caller may see it.
store::JobRecord visible_job(const Call& call, JobId id);

/// By the members `user` and `batch`, within what the caller may see.
store::Filter filter_from(const Call& call, const Fields& fields);

inline constexpr std::array<std::string_view, 3> role_names{"user", "worker", "admin"};
inline std::string_view name_of(Role role) { return role_names.at(static_cast<std::size_t>(role)); }

std::string_view name_of(job::State state);

/// In words, how it ended.
std::string reason_of(const store::AttemptRecord& attempt);

/// A list.
Json jobs_json(const Service& service, std::span<const store::JobRecord> jobs);

}  // namespace fairfeed::api

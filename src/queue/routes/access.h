// Which jobs a caller may see, and how one is shown.
#pragma once

#include <set>
#include <string>

#include "queue/routes/routes.h"

namespace fairfeed::queue {

/// The number in the path.
std::int64_t number_in_path(const Call& call);

/// Those that exist, and that the caller may see.
std::set<JobId> visible_among(const Call& call, store::JobIds ids);

/// The same Refusal for another's job as for one that does not exist.
[[noreturn]] void refuse_job(const Call& call, JobId id);
store::JobRecord visible_job(const Call& call, JobId id);

/// By the members `user` and `batch`, within what the caller may see.
store::Filter filter_from(const Call& call, const Fields& fields);

inline constexpr std::array<std::string_view, 3> role_names{"user", "worker", "admin"};
inline std::string_view name_of(Role role) { return role_names.at(static_cast<std::size_t>(role)); }

std::string_view name_of(store::State state);

/// In words, how it ended.
std::string reason_of(const store::AttemptRecord& attempt);

/// A list.
Json jobs_json(const Engine& engine, std::span<const store::JobRecord> jobs);

}  // namespace fairfeed::queue

// The environment variables that a job starts with.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "job/job.h"
#include "os/account.h"
#include "slots/segment.h"

namespace fairfeed::worker {

using Variables = std::map<std::string, std::string, std::less<>>;

/// Returns the variables that a job gets on top of its worker's, or in place of those if it runs as another
/// `account`. Each of these overrides the ones before it: the account's, the submitter's, the job's labels,
/// its own variables, and those that fairfeed sets. The worker's PATH follows the submitter's.
Variables variables_of(const slots::JobView& job, const job::Launch& launch,
                       const std::optional<os::Account>& account);

/// Returns the name of a job's output file, with its id for %j, its index in its array for %a, and % for %%.
std::string output_path(std::string_view pattern, const Variables& variables);

}  // namespace fairfeed::worker

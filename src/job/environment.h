// The environment variables that jobs carry from their submitters.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "job/job.h"

namespace fairfeed::job {

/// Returns whether a variable holds a fairfeed token, or the password of a queue's database.
bool is_a_credential(std::string_view name, std::string_view value);

/// Returns this process's variables and umask, without credentials and what describes only this one shell.
/// The names of variables that are left out because they are not UTF-8 are added to `unreadable`.
Environment own_environment(std::vector<std::string>& unreadable);

std::optional<int> own_umask();

}  // namespace fairfeed::job

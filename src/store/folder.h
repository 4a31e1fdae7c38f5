// A queue's folder: who may be in it, and who is using it.
#pragma once

#include <filesystem>
#include <optional>

#include "os/file_lock.h"

namespace fairfeed::store {

/// Held by whichever process writes the queue: a run, a server, or a command while there is no server. Empty
/// if another keeps it for over a second; one that has just been killed may not have let go yet.
std::optional<os::FileLock> take_sole_use(const std::filesystem::path& folder,
                                          std::chrono::milliseconds patience = std::chrono::seconds{1});

/// Servers and commands wait in line on this, and only then ask for sole use.
os::FileLock wait_in_line(const std::filesystem::path& folder);

/// Makes it if it is absent, such that others can reach its socket and nothing else. Throws text::InputError
/// if it is another's, or others can write to it.
void prepare_folder(const std::filesystem::path& folder);

/// SQLite needs locks and shared memory that a network's file system does not keep true between machines.
void warn_if_on_a_network(const std::filesystem::path& folder);

bool is_own(const std::filesystem::path& folder);

}  // namespace fairfeed::store

// Creates a queue's folder with safe permissions, and locks it.
#pragma once

#include <filesystem>
#include <optional>

#include "os/file_lock.h"

namespace fairfeed::store {

/// Takes the lock that the queue's one writer holds: a run, a server, or a command while there is no server.
/// Returns nothing if it is still held after `patience`, which gives a killed holder time to exit.
std::optional<os::FileLock> take_sole_use(const std::filesystem::path& folder,
                                          std::chrono::milliseconds patience = std::chrono::seconds{1});

/// Blocks until it gets a second lock, on which servers and commands queue up before `take_sole_use`.
os::FileLock wait_in_line(const std::filesystem::path& folder);

/// Creates the folder if it is absent, so that other accounts can reach its socket and nothing else. Throws
/// text::InputError if it belongs to another account, or if anyone can write to it.
void prepare_folder(const std::filesystem::path& folder);

/// Prints a warning on a network file system, where SQLite's locks and shared memory are not reliable.
void warn_if_on_a_network(const std::filesystem::path& folder);

bool is_own(const std::filesystem::path& folder);

}  // namespace fairfeed::store

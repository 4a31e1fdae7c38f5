// What kind of disk a folder is on, and how much room is left there.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace fairfeed::os {

/// The type of the file system, such as "nfs4", if the path is on one that is reached over a network.
std::optional<std::string> network_file_system(const std::filesystem::path& path,
                                               const char* mount_table = "/proc/self/mounts");

/// How many more bytes may be written on the disk of an open file before only its reserve is left. That is
/// 256 MiB, or half of a smaller disk, and the last few inodes. It is negative once the reserve is in use.
std::int64_t room_above_reserve(int fd);

}  // namespace fairfeed::os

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

/// How full a folder's disk is. Logs leave a reserve free, so that they cannot stop the queue beside them. It
/// is 256 MiB, or half of a smaller disk, and the last few inodes.
class DiskRoom {
 public:
  /// Throws std::system_error.
  explicit DiskRoom(const std::filesystem::path& folder);

  [[nodiscard]] bool has_above_its_reserve(std::size_t bytes) const { return free_ >= reserve_ + bytes; }
  [[nodiscard]] bool has_in_half_its_reserve(std::size_t bytes) const {
    return free_ >= reserve_ / 2 + bytes;
  }

 private:
  std::uint64_t free_ = UINT64_MAX;
  std::uint64_t reserve_ = 0;
};

}  // namespace fairfeed::os

// What kind of disk a folder is on, and how much room is left there.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace fairfeed::os {

/// Returns the file system's type, such as "nfs4", if the path is on a network file system.
std::optional<std::string> network_file_system(const std::filesystem::path& path,
                                               const char* mount_table = "/proc/self/mounts");

/// The free space on a folder's disk. Logs leave a reserve free, so that they cannot fill the queue's disk.
/// The reserve is 256 MiB or half of the disk, whichever is less, and the last few inodes.
class DiskRoom {
 public:
  /// Measures the disk once. Throws std::system_error if it cannot.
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

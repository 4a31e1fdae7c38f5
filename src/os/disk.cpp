#include "os/disk.h"

#include <mntent.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>

#include "os/descriptor.h"

namespace fairfeed::os {

std::optional<std::string> network_file_system(const std::filesystem::path& path, const char* mount_table) {
  constexpr std::array<std::string_view, 12> remote{"nfs",    "nfs4", "cifs",       "smb3",
                                                    "afs",    "9p",   "lustre",     "gpfs",
                                                    "beegfs", "ceph", "fuse.sshfs", "fuse.glusterfs"};
  std::error_code unreadable;
  const std::filesystem::path real =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path), unreadable);
  const std::unique_ptr<FILE, int (*)(FILE*)> table{::setmntent(mount_table, "re"), ::endmntent};
  std::string type;  // of the last mount on the way to the path, which hides the earlier ones
  mntent mount{};
  std::array<char, 8'192> texts{};
  while (table && ::getmntent_r(table.get(), &mount, texts.data(), texts.size()) != nullptr) {
    const std::filesystem::path top = mount.mnt_dir;
    if (std::ranges::mismatch(top, real).in1 == top.end()) type = mount.mnt_type;
  }
  return std::ranges::count(remote, type) > 0 ? std::optional{type} : std::nullopt;
}

// A file system with no fixed size, or no fixed number of inodes, reports zero for that total.
DiskRoom::DiskRoom(const std::filesystem::path& folder) {
  constexpr std::uint64_t most_reserved = std::uint64_t{256} << 20U;
  constexpr std::uint64_t inodes_reserved = 32;
  struct statvfs disk {};
  if (::statvfs(folder.c_str(), &disk) != 0) throw_errno("cannot tell how full the disk is");
  if (disk.f_blocks == 0) return;
  free_ = disk.f_files > 0 && disk.f_favail < inodes_reserved ? 0 : disk.f_bavail * disk.f_frsize;
  reserve_ = std::min(most_reserved, disk.f_blocks * disk.f_frsize / 2);
}

}  // namespace fairfeed::os

// A job's log file. It is created at the first write, and stops growing at a limit or on a nearly full disk.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "os/descriptor.h"
#include "os/disk.h"

namespace fairfeed::os {

class CappedFile {
 public:
  CappedFile(std::filesystem::path path, std::int64_t limit);

  /// Appends as much of `bytes` as fits. Throws std::system_error if the write fails.
  void append(std::string_view bytes);

 private:
  std::filesystem::path path_;
  std::int64_t limit_;
  std::int64_t size_ = 0;
  Descriptor file_;
  bool is_out_of_room_ = false;
};

/// Returns what to append to a log of `size` bytes. Any bytes past `limit` are replaced by a one-line notice.
std::string within_limit(std::string_view bytes, std::int64_t size, std::int64_t limit);

/// Returns `bytes` if the disk has room. Otherwise it returns a one-line notice, or nothing if very full.
std::string within_room(std::string bytes, const DiskRoom& room);

std::int64_t size_or_zero(const std::filesystem::path& path);

/// Returns up to `most` bytes from `offset`, or an empty string if there is no such file.
std::string read_part(const std::filesystem::path& path, std::int64_t offset, std::size_t most);

}  // namespace fairfeed::os

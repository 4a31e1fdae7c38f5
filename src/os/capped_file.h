// A job's log: a file that is made at the first byte, and stops growing at a limit or on a nearly full disk.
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

  /// Throws std::system_error.
  void append(std::string_view bytes);

 private:
  std::filesystem::path path_;
  std::int64_t limit_;
  std::int64_t size_ = 0;
  Descriptor file_;
  bool is_out_of_room_ = false;
};

/// What a log of that size keeps of more bytes. What passes the limit gives way to one line that says so.
std::string within_limit(std::string_view bytes, std::int64_t size, std::int64_t limit);

/// The bytes, if the disk has room for them. Otherwise one line that says so, or nothing.
std::string within_room(std::string bytes, const DiskRoom& room);

std::int64_t size_or_zero(const std::filesystem::path& path);

/// Up to `most` bytes; none if there is no such file.
std::string read_part(const std::filesystem::path& path, std::int64_t offset, std::size_t most);

}  // namespace fairfeed::os

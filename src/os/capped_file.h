// A job's log: a file that is made at the first byte, and stops growing at a limit.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "os/descriptor.h"

namespace fairfeed::os {

class CappedFile {
 public:
  CappedFile(std::filesystem::path path, std::int64_t limit);

  /// What passes the limit gives way to one line that says so. Throws std::system_error.
  void append(std::string_view bytes);
  [[nodiscard]] std::int64_t size() const { return size_; }

 private:
  std::filesystem::path path_;
  std::int64_t limit_;
  std::int64_t size_ = 0;
  Descriptor file_;
};

/// Up to `most` bytes; none if there is no such file.
std::string read_part(const std::filesystem::path& path, std::int64_t offset, std::size_t most);

}  // namespace fairfeed::os

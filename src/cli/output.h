// Where a command's results go.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "os/descriptor.h"

namespace fairfeed::cli {

/// Standard output, in large writes. Throws std::system_error if one fails.
class BufferedOutput {
 public:
  void write(std::string_view text);
  void flush();

 private:
  std::string pending_;
};

/// A file that a flag names. It appears whole or not at all, unless it is a device or a pipe.
class OutputFile {
 public:
  /// Throws text::InputError if it cannot be made.
  OutputFile(std::string_view flag, const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  // These throw std::system_error.
  void write(std::string_view text);
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path draft_;  // empty once committed, and for a device or a pipe
  os::Descriptor file_;
};

/// Throws text::InputError if writing to `output` would replace `other`.
void refuse_if_same(std::string_view flag, const std::string& output, const std::string& other);

}  // namespace fairfeed::cli

// Where a command's results go.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "os/descriptor.h"

namespace fairfeed::cli {

/// Buffers writes to standard output. Throws std::system_error if a write fails.
class BufferedOutput {
 public:
  void write(std::string_view text);
  void flush();

 private:
  std::string pending_;
};

/// An output file that a flag names. Unless it is a device or a pipe, `commit` replaces it atomically.
class OutputFile {
 public:
  /// Throws text::InputError if the file cannot be created.
  OutputFile(std::string_view flag, const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  // These throw std::system_error.
  void write(std::string_view text);
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path draft_;  // the temporary file; empty after `commit`, and for a device or a pipe
  os::Descriptor file_;
};

/// Throws text::InputError if writing to `output` would replace `other`.
void refuse_if_same(std::string_view flag, const std::string& output, const std::string& other);

}  // namespace fairfeed::cli

// A file that the user named, or standard input.
#pragma once

#include <span>
#include <string>

#include "os/descriptor.h"
#include "os/signals.h"

namespace fairfeed::cli {

/// The constructor and `read` throw text::InputError if the file cannot be read.
class Input {
 public:
  /// Opens `path`, or standard input for "-". With `signals`, a signal makes `read` throw Interrupted.
  Input(const std::string& path, os::Signals* signals);

  /// Reads into `buffer`, and returns the number of bytes read, which is zero at the end of the file.
  std::size_t read(std::span<char> buffer);

  /// Returns the name to use in messages: the path, or "<stdin>".
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  std::string name_;
  os::Descriptor file_;
  os::Signals* signals_;
};

}  // namespace fairfeed::cli

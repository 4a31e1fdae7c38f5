// A file that the user named, or standard input.
#pragma once

#include <span>
#include <string>

#include "os/descriptor.h"
#include "os/signals.h"

namespace fairfeed::cli {

/// Both throw text::InputError if it cannot be read.
class Input {
 public:
  /// "-" is standard input. If there are `signals`, one of them ends a wait with Interrupted.
  Input(const std::string& path, os::Signals* signals);

  /// Fills the start of the buffer and returns the count; zero at the end.
  std::size_t read(std::span<char> buffer);

  /// For messages.
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  std::string name_;
  os::Descriptor file_;
  os::Signals* signals_;
};

}  // namespace fairfeed::cli

// The pseudo-terminal of a job that `fairfeed shell` started.
#pragma once

#include <string>

#include "os/descriptor.h"

namespace fairfeed::worker {

class Terminal {
 public:
  /// `keyboard` gives the lines of job::encode_typing. Throws std::system_error if there is no terminal to
  /// have.
  explicit Terminal(os::Descriptor keyboard);

  /// Returns the end from which the job's output is read, and the end that the job itself gets.
  [[nodiscard]] os::Pipe open() const;

  /// Returns a descriptor that is readable when the user has typed. Then call `pass_on_keys`.
  [[nodiscard]] int keyboard() const { return is_full() ? -1 : keyboard_.get(); }
  void pass_on_keys();

  /// Returns whether the user has been silent for so long that they must have gone.
  [[nodiscard]] bool is_deserted() const;

 private:
  // While the job does not read what is typed, neither does this, so that no key is lost.
  [[nodiscard]] bool is_full() const { return unwritten_.size() > 65'536; }

  os::Descriptor keyboard_;
  os::Descriptor master_;
  std::string partial_line_;
  std::string unwritten_;  // keys that the terminal has had no room for
  os::Clock::time_point last_heard_ = os::Clock::now();
};

}  // namespace fairfeed::worker

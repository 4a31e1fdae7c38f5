// Collects the errors in input files, so that one run reports more than the first.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace fairfeed::workload {

struct Location {
  std::string_view file;
  std::int64_t line = 0;
};

/// Each method that throws raises one text::InputError, with a line for every problem recorded so far.
class Problems {
 public:
  /// Records a problem. Throws once there are limits::max_errors_shown of them.
  void add(Location where, std::string_view cause);

  /// Records a problem that makes the rest of the file unreadable, and throws.
  [[noreturn]] void stop(Location where, std::string_view cause);

  void throw_if_any() const;

 private:
  void append(Location where, std::string_view cause);

  std::string report_;
  std::size_t count_ = 0;
};

}  // namespace fairfeed::workload

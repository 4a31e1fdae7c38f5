// What is wrong with a set of files, gathered so that one run shows more than the first fault.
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

/// Every throw is one text::InputError, with a line for each problem so far.
class Problems {
 public:
  /// Throws once there are limits::max_errors_shown.
  void add(Location where, std::string_view cause);

  /// For a fault past which the file cannot be read.
  [[noreturn]] void stop(Location where, std::string_view cause);

  void throw_if_any() const;

 private:
  void append(Location where, std::string_view cause);

  std::string report_;
  std::size_t count_ = 0;
};

}  // namespace fairfeed::workload

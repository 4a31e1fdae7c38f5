// Logs to standard error, in the format of BOINC's daemons or as JSON.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace fairfeed::boinc {

/// The values are the log levels that the flag -d takes.
enum class Level : std::uint8_t { critical = 1, warning = 2, normal = 3, debug = 4 };

/// Buffers normal and debug lines until `flush`, and writes the others at once. Write errors are ignored.
class Log {
 public:
  explicit Log(int level, bool in_json = false) : level_(level), in_json_(in_json) {}
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log() { flush(); }

  template <class... Values>
  void operator()(Level level, fmt::format_string<Values...> format, Values&&... values) {
    if (static_cast<int>(level) <= level_) write(level, fmt::format(format, std::forward<Values>(values)...));
  }

  /// Logs `message` regardless of the log level. It may have several lines, and must be safe to print.
  void write(Level level, std::string_view message);
  void flush() noexcept;

 private:
  int level_;
  bool in_json_;
  std::string pending_;
};

}  // namespace fairfeed::boinc

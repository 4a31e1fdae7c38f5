#include "boinc/log.h"

#include <array>
#include <chrono>
#include <cstdio>

#include <fmt/chrono.h>

#include "text/json.h"

namespace fairfeed::boinc {

namespace {

std::string stock_line(std::string_view kind, std::string_view message) {
  using Ticks = std::chrono::duration<std::int64_t, std::ratio<1, 10'000>>;
  const std::int64_t now =
      std::chrono::floor<Ticks>(std::chrono::system_clock::now().time_since_epoch()).count();
  return fmt::format("{:%F %T}.{:04} UTC {} {}\n", fmt::gmtime(now / Ticks::period::den),
                     now % Ticks::period::den, kind, message);
}

}  // namespace

void Log::write(Level level, std::string_view message) {
  constexpr std::array<std::string_view, 4> kinds{"[CRITICAL]", "[warning]", "", "[debug]"};
  constexpr std::array<std::string_view, 4> levels{"error", "warning", "info", "debug"};
  const std::size_t index = static_cast<std::size_t>(level) - 1;
  pending_ +=
      in_json_ ? text::json_log_line(levels.at(index), message) : stock_line(kinds.at(index), message);
  if (level <= Level::warning || pending_.size() > BUFSIZ * std::size_t{8}) flush();
}

void Log::flush() noexcept {
  static_cast<void>(std::fwrite(pending_.data(), 1, pending_.size(), stderr));
  pending_.clear();
}

}  // namespace fairfeed::boinc

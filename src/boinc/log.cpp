#include "boinc/log.h"

#include <array>
#include <chrono>
#include <cstdio>
#include <iterator>

#include <fmt/chrono.h>

namespace fairfeed::boinc {

void Log::write(Level level, std::string_view message) {
  constexpr std::array<std::string_view, 4> kinds{"[CRITICAL]", "[warning]", "", "[debug]"};
  using Ticks = std::chrono::duration<std::int64_t, std::ratio<1, 10'000>>;
  const std::int64_t now =
      std::chrono::floor<Ticks>(std::chrono::system_clock::now().time_since_epoch()).count();
  fmt::format_to(std::back_inserter(pending_), "{:%F %T}.{:04} UTC {} {}\n",
                 fmt::gmtime(now / Ticks::period::den), now % Ticks::period::den,
                 kinds.at(static_cast<std::size_t>(level) - 1), message);
  if (level <= Level::warning || pending_.size() > BUFSIZ * std::size_t{8}) flush();
}

void Log::flush() noexcept {
  static_cast<void>(std::fwrite(pending_.data(), 1, pending_.size(), stderr));
  pending_.clear();
}

}  // namespace fairfeed::boinc

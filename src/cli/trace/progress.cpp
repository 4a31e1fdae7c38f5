#include "cli/trace/progress.h"

#include <algorithm>
#include <string>
#include <utility>

#include <fmt/core.h>

#include "cli/interrupt.h"
#include "cli/terminal.h"
#include "text/display.h"
#include "text/numbers.h"

namespace fairfeed::cli {

using namespace std::chrono_literals;

Progress::Progress()
    : signals_(watch_signals()),
      next_frame_(terminal::can_draw() ? os::Clock::now() + 300ms : os::Clock::time_point::max()) {}

void Progress::show(std::string_view step, std::size_t jobs, std::optional<double> fraction) {
  heed(signals_);
  const auto now = os::Clock::now();
  if (now < next_frame_ || !terminal::in_foreground()) return;
  next_frame_ = now + 100ms;

  const std::size_t columns = terminal::size().columns;
  std::string line = text::clipped(step, columns / 3);
  if (fraction) {
    const double done = std::clamp(*fraction, 0.0, 1.0);
    line +=
        fmt::format(" {} {:3.0f}%", terminal::bar(done, std::min<std::size_t>(columns / 4, 30)), 100 * done);
  }
  line += "  " + text::format_count(static_cast<std::int64_t>(jobs), "job");
  terminal::show("\r" + text::clipped(line, columns) + "\x1b[K");
  drawn_ = true;
}

void Progress::erase() {
  if (std::exchange(drawn_, false) && terminal::in_foreground()) terminal::show("\r\x1b[K");
}

}  // namespace fairfeed::cli

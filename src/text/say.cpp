#include "text/say.h"

#include <array>
#include <atomic>
#include <cstdio>

#include "text/display.h"
#include "text/json.h"

namespace fairfeed::text {
namespace {

std::atomic<bool> in_json = false;

}  // namespace

void say_in_json() { in_json = true; }
bool says_in_json() { return in_json; }

void say(std::string_view lines, Severity severity) {
  constexpr std::array<std::string_view, 3> levels{"info", "warning", "error"};
  constexpr std::string_view own_name = "fairfeed: ";
  const std::string_view message = lines.substr(lines.starts_with(own_name) ? own_name.size() : 0);
  const std::string written = in_json ? json_log_line(levels.at(static_cast<std::size_t>(severity)), message)
                                      : std::string{lines} + '\n';
  static_cast<void>(std::fwrite(written.data(), 1, written.size(), stderr));
}

void say_lines(std::string_view lines, Severity severity) {
  std::string safe;
  for (std::size_t end = 0; end != std::string_view::npos; lines.remove_prefix(end + 1))
    safe += printable(lines.substr(0, end = lines.find('\n'))) + '\n';
  safe.pop_back();
  say(safe, severity);
}

}  // namespace fairfeed::text

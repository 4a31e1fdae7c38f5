#include "cli/queue/print.h"

#include <unistd.h>

#include "os/descriptor.h"
#include "text/display.h"

namespace fairfeed::cli {

void print(std::string_view text) { os::write_all(STDOUT_FILENO, text); }

int print_either(const QueueFlags& flags, const Json& result, const std::string& text) {
  print((flags.json ? result.dump(2, ' ', false, Json::error_handler_t::replace) : text) + '\n');
  return 0;
}

std::string shown(const Json& text) {
  return text.is_null() ? "-" : text::printable(text.get<std::string>());
}

}  // namespace fairfeed::cli

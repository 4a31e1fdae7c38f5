// What a queue's commands write to standard output.
#pragma once

#include <string>

#include "cli/queue/commands.h"
#include "client/link.h"

namespace fairfeed::cli {

using client::Json;

void print(std::string_view text);

/// Prints `result` if --json was given, and otherwise `text`, followed by a newline. Returns the exit code 0.
int print_either(const QueueFlags& flags, const Json& result, const std::string& text);

/// Returns a JSON string escaped for a terminal, or "-" if the value is null.
std::string shown(const Json& text);

}  // namespace fairfeed::cli

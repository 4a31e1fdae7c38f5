// What a queue's commands write to standard output.
#pragma once

#include <string>

#include "cli/queue/commands.h"
#include "client/link.h"

namespace fairfeed::cli {

using client::Json;

void print(std::string_view text);

/// `result` with --json, and otherwise `text` as a line.
int print_either(const QueueFlags& flags, const Json& result, const std::string& text);

/// A string of a reply, safe for a terminal.
std::string shown(const Json& text);

}  // namespace fairfeed::cli

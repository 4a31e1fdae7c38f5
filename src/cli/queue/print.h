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

using Cells = std::vector<Words>;

/// Returns the rows as lines, with no last line end. Columns after the first `left_aligned` are
/// right-aligned.
std::string table_of(const Cells& cells, std::size_t left_aligned);

/// Returns a number of seconds as a duration, or "-" if the value is null.
std::string time_cell(const Json& seconds);
/// Returns a time since 1970 by this machine's clock, as in "2027-01-31 09:30:00 CET".
std::string local_time(double seconds);
/// Returns the start of a job's command, as its user typed it.
std::string command_cell(const std::string& command, std::size_t columns);
/// Returns the start of what a job or a schedule runs: its command, or its handler and payload.
std::string work_cell(const Json& job, std::size_t columns);

/// Returns the exit code that a shell would give for a job that has ended, and says why unless the job
/// exited.
int exit_code_of(const Json& job);

}  // namespace fairfeed::cli

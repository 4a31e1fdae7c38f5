#include "cli/queue/print.h"

#include <unistd.h>

#include <csignal>

#include <fmt/chrono.h>

#include "os/descriptor.h"
#include "text/display.h"
#include "text/numbers.h"
#include "text/say.h"
#include "text/table.h"

namespace fairfeed::cli {

void print(std::string_view text) { os::write_all(STDOUT_FILENO, text); }

int print_either(const QueueFlags& flags, const Json& result, const std::string& text) {
  print((flags.json ? result.dump(2, ' ', false, Json::error_handler_t::replace) : text) + '\n');
  return 0;
}

std::string shown(const Json& text) {
  return text.is_null() ? "-" : text::printable(text.get<std::string>());
}

std::string table_of(const Cells& cells, std::size_t left_aligned) {
  std::string lines;
  for (const std::string& line : text::align(cells, left_aligned))
    lines += (lines.empty() ? "" : "\n") + line.substr(0, line.find_last_not_of(' ') + 1);
  return lines;
}

std::string time_cell(const Json& seconds) {
  return seconds.is_null() ? "-"
                           : text::format_duration(std::chrono::round<std::chrono::microseconds>(
                                 std::chrono::duration<double>{seconds.get<double>()}));
}

std::string local_time(double seconds) {
  return fmt::format("{:%F %T %Z}", fmt::localtime(static_cast<std::time_t>(seconds)));
}

std::string command_cell(const std::string& command, std::size_t columns) {
  if (command.starts_with(": s"))
    return text::clipped(command.substr(2, command.find(';') - 2), columns);  // of sbatch
  return text::clipped(command.starts_with("exec ") ? command.substr(5) : command, columns);
}

std::string work_cell(const Json& job, std::size_t columns) {
  if (!job.contains("payload")) return command_cell(job.at("command"), columns);
  const std::string handler = job.value("handler", "");
  return text::clipped((handler.empty() ? "" : handler + ' ') + job.at("payload").get<std::string>(),
                       columns);
}

int exit_code_of(const Json& job) {
  constexpr int timed_out = 124;  // as from timeout(1)
  if (job.at("state") == "done") return exit_ok;
  const Json last = job.at("attempts").empty() ? Json::object() : job.at("attempts").back();
  const std::string ending = job.at("state") == "failed" ? last.value("ending", "") : "";
  if (ending == "exited") return last.at("exit_code");
  text::say(fmt::format("fairfeed: job {} is {}: {}", job.at("id").dump(), shown(job.at("state")),
                        shown(job.at("reason"))));
  if (ending == "signalled") return exit_after_signal(last.at("signal"));
  if (ending == "out_of_memory") return exit_after_signal(SIGKILL);
  if (ending == "timed_out") return timed_out;
  return job.at("state") == "cancelled" ? exit_after_signal(SIGTERM) : exit_job_failed;
}

}  // namespace fairfeed::cli

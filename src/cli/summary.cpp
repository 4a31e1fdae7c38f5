#include "cli/summary.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

#include <fmt/core.h>

#include "cli/output.h"
#include "cli/say.h"
#include "core/limits.h"
#include "text/display.h"
#include "text/json.h"
#include "text/numbers.h"
#include "text/table.h"

namespace fairfeed::cli {
namespace {

using feeder::Ending;
using text::format_count;

constexpr std::int64_t users_listed = 100;
constexpr std::int64_t failures_listed = 20;

std::string reason(const store::Failure& failure) {
  if (failure.ending == Ending::timed_out) return "timed out after " + text::format_duration(failure.timeout);
  if (failure.ending == Ending::lost)
    return fmt::format("its worker died {} times", limits::max_lost_workers);
  if (failure.ending == Ending::signalled) {
    const char* name = ::sigabbrev_np(failure.code);
    return fmt::format("killed by signal {}{}", failure.code,
                       name != nullptr ? fmt::format(" (SIG{})", name) : "");
  }
  return fmt::format("exit code {}{}", failure.code, failure.code == 127 ? " (command not found)" : "");
}

std::string time_or_dash(std::optional<core::Duration> time) {
  return time ? text::format_duration(*time) : "-";
}

std::string seconds(std::optional<core::Duration> time) {
  return time ? fmt::format("{:.6f}", std::chrono::duration<double>(*time).count()) : "null";
}

std::string share_text(double share) {
  std::string text = fmt::format("{:.6f}", share);
  text.erase(text.find_last_not_of('0') + 1);
  return text.ends_with('.') ? text.substr(0, text.size() - 1) : text;
}

std::string counts_as_json(const store::UserTally& tally) {
  return fmt::format(R"("jobs": {}, "done": {}, "failed": {}, "left": {})", tally.jobs, tally.done,
                     tally.failed, tally.left());
}

std::string as_json(const store::UserTally& user, double share) {
  return fmt::format(
      R"({}: {{"share": {}, {}, "median_wait_s": {}, "p99_wait_s": {}, "worker_time_s": {}, "finish_s": {}}})",
      text::json_string(user.user), share_text(share), counts_as_json(user), seconds(user.median_wait),
      seconds(user.p99_wait), seconds(user.worker_time), seconds(user.finish));
}

std::string as_json(const store::Failure& failure) {
  return fmt::format(
      R"({{"id": {}, "user": {}, "command": {}, "file": {}, "line": {}, "attempts": {}, "exit_code": {}, "reason": {}}})",
      text::json_string(failure.id), text::json_string(failure.user), text::json_string(failure.command),
      text::json_string(failure.file), failure.line, failure.attempts,
      failure.ending == Ending::exited ? std::to_string(failure.code) : "null",
      text::json_string(reason(failure)));
}

std::string as_json(const feeder::Counts& counts) {
  return fmt::format(R"({{"sent": {}, "reads": {}, "empty_reads": {}, "rows_read": {}, "commits": {}}})",
                     counts.sent, counts.reading.reads, counts.reading.empty_reads, counts.reading.rows,
                     counts.commits);
}

}  // namespace

Summary::Summary(store::Database& queue, const RunOptions& options, core::Duration elapsed)
    : queue_(queue), options_(options), elapsed_(elapsed), users_(store::tally_users(queue)) {
  for (const store::UserTally& user : users_) {
    total_.jobs += user.jobs;
    total_.done += user.done;
    total_.failed += user.failed;
  }
}

void Summary::print_text() const {
  if (users_.empty()) return say("fairfeed: there are no jobs to run");
  const std::string left = total_.left() > 0 ? ", " + format_count(total_.left()) + " left" : "";
  say(fmt::format("\n{}{}\n{} done, {} failed{}; this run took {}", user_table(), failure_list(),
                  format_count(total_.done, "job"), format_count(total_.failed), left,
                  text::format_duration(elapsed_)));
}

void Summary::print_json(const feeder::Counts& counts, const std::string& folder) const {
  BufferedOutput output;
  output.write(
      fmt::format("{{\n  {},\n  \"elapsed_s\": {},\n  \"queue\": {},\n  \"feeder\": {},\n  \"users\": {{",
                  counts_as_json(total_), seconds(elapsed_),
                  folder.empty() ? "null" : text::json_string(folder), as_json(counts)));
  const char* separator = "\n    ";
  const auto item = [&](const std::string& json) {
    output.write(std::exchange(separator, ",\n    ") + json);
  };
  for (const store::UserTally& user : users_)
    item(as_json(user, share_of(options_.policy.user_sharing(), user.user)));
  output.write("\n  },\n  \"failures\": [");
  separator = "\n    ";
  store::for_each_failure(queue_, total_.failed,
                          [&](const store::Failure& failure) { item(as_json(failure)); });
  output.write(total_.failed > 0 ? "\n  ]\n}\n" : "]\n}\n");
  output.flush();
}

std::string Summary::user_table() const {
  std::vector<std::vector<std::string>> rows{
      {"user", "share", "done", "failed", "median wait", "p99 wait", "worker time", "finished"}};
  const std::int64_t listed = std::min(std::ssize(users_), users_listed);
  for (const store::UserTally& user : std::span{users_}.first(static_cast<std::size_t>(listed))) {
    rows.push_back({text::clipped(user.user, 40),
                    share_text(share_of(options_.policy.user_sharing(), user.user)), format_count(user.done),
                    format_count(user.failed), time_or_dash(user.median_wait), time_or_dash(user.p99_wait),
                    time_or_dash(user.worker_time),
                    user.left() > 0 ? format_count(user.left()) + " left" : time_or_dash(user.finish)});
  }
  std::string table;
  for (const std::string& line : text::align(rows, 1)) table += line + '\n';
  if (listed < std::ssize(users_)) {
    table += fmt::format("and {}; --json lists them all\n",
                         format_count(std::ssize(users_) - listed, "more user"));
  }
  return table;
}

std::string Summary::failure_list() const {
  if (total_.failed == 0) return "";
  std::string list = "\nfailed:\n";
  store::for_each_failure(queue_, failures_listed, [&](const store::Failure& failure) {
    const bool retried = failure.attempts > 1 && failure.ending != Ending::lost;
    list += fmt::format("  {}:{}: job {} of {}: {}{}: {}\n", text::printable(failure.file), failure.line,
                        text::clipped(failure.id, 40), text::clipped(failure.user, 40), reason(failure),
                        retried ? fmt::format(" on attempt {}", failure.attempts) : "",
                        text::clipped(failure.command, 60));
  });
  if (total_.failed > failures_listed) {
    list +=
        fmt::format("  and {} more; --json lists them all\n", format_count(total_.failed - failures_listed));
  }
  return list;
}

}  // namespace fairfeed::cli

#include "cli/summary.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

#include <fmt/core.h>

#include "cli/output.h"
#include "core/limits.h"
#include "text/display.h"
#include "text/json.h"
#include "text/numbers.h"
#include "text/say.h"
#include "text/table.h"

namespace fairfeed::cli {
namespace {

using job::Ending;
using text::format_count;

constexpr std::int64_t users_listed = 100;
constexpr std::int64_t failures_listed = 20;

std::string reason(const store::Failure& failure) {
  if (failure.ending == Ending::withdrawn) return text::printable(failure.reason);
  if (failure.ending == Ending::timed_out && failure.timeout == core::Duration::zero())
    return "ran past the policy's max_runtime";
  if (failure.ending == Ending::timed_out) return "timed out after " + text::format_duration(failure.timeout);
  if (failure.ending == Ending::out_of_memory) return "out of memory";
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

void write_counts(text::JsonWriter& json, const store::UserTally& tally) {
  json.member("jobs", tally.jobs)
      .member("done", tally.done)
      .member("failed", tally.failed)
      .member("left", tally.left());
}

void write(text::JsonWriter& json, const store::UserTally& user, double share) {
  write_counts(json.key(user.user).begin_object().key("share").raw(share_text(share)), user);
  json.key("median_wait_s").raw(seconds(user.median_wait)).key("p99_wait_s").raw(seconds(user.p99_wait));
  json.key("worker_time_s")
      .raw(seconds(user.worker_time))
      .key("finish_s")
      .raw(seconds(user.finish))
      .end_object();
}

void write(text::JsonWriter& json, const store::Failure& failure) {
  json.begin_object()
      .member("id", failure.id)
      .member("user", failure.user)
      .member("command", failure.command);
  json.member("file", failure.file).member("line", failure.line).member("attempts", failure.attempts);
  json.member("exit_code", failure.ending == Ending::exited ? std::optional{failure.code} : std::nullopt);
  json.member("reason", reason(failure)).end_object();
}

void write(text::JsonWriter& json, const feeder::Counts& counts) {
  json.begin_object()
      .member("sent", counts.sent)
      .member("reads", counts.reading.reads)
      .member("empty_reads", counts.reading.empty_reads);
  json.member("rows_read", counts.reading.rows).member("commits", counts.commits).end_object();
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

std::vector<double> Summary::mean_runtimes() const {
  std::vector<double> means;
  for (const store::UserTally& user : users_) {
    if (const std::int64_t ended = user.done + user.failed; ended > 0)
      means.push_back(std::max(job::seconds(user.worker_time / ended), 0.05));
  }
  return means;
}

void Summary::print_text() const {
  if (users_.empty()) return text::say("fairfeed: there are no jobs to run");
  const std::string left = total_.left() > 0 ? ", " + format_count(total_.left()) + " left" : "";
  text::say(fmt::format("\n{}{}\n{} done, {} failed{}; this run took {}", user_table(), failure_list(),
                        format_count(total_.done, "job"), format_count(total_.failed), left,
                        text::format_duration(elapsed_)));
}

void Summary::print_json(const feeder::Counts& counts, const std::string& folder) const {
  BufferedOutput output;
  text::JsonWriter json{text::JsonWriter::Style::spaced};
  write_counts(json.begin_object().new_line(2), total_);
  json.new_line(2).key("elapsed_s").raw(seconds(elapsed_));
  json.new_line(2).member("queue", store::unless_empty(folder));
  write(json.new_line(2).key("feeder"), counts);
  json.new_line(2).key("users").begin_object();
  for (const store::UserTally& user : users_) {
    write(json.new_line(4), user, share_of(options_.policy.user_sharing(), user.user));
    output.write(json.take());
  }
  json.new_line(2).end_object().new_line(2).key("failures").begin_array();
  store::for_each_failure(queue_, total_.failed, [&](const store::Failure& failure) {
    write(json.new_line(4), failure);
    output.write(json.take());
  });
  if (total_.failed > 0) json.new_line(2);
  output.write(json.end_array().new_line().end_object().take() + '\n');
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

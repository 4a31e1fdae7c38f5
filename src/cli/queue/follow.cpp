#include "cli/queue/follow.h"

#include <csignal>
#include <thread>

#include <fmt/core.h>

#include "cli/exit_code.h"
#include "store/logs.h"
#include "text/say.h"

namespace fairfeed::cli {

LogReader::LogReader(Session& session, std::int64_t job)
    : session_(session),
      path_(fmt::format("/jobs/{}", job)),
      job_(session.get("/v1" + path_)),
      attempt_(std::max(job_.at("attempt").get<int>(), 1)) {}

void LogReader::keep_to(int attempt) {
  attempt_ = attempt;
  keeps_to_attempt_ = true;
}

std::string LogReader::read() {
  const std::optional<std::int64_t> lines = std::exchange(last_lines_, {});
  const std::string reply =
      session_.send("GET", "/internal" + path_ + "/log",
                    {{"attempt", std::to_string(attempt_)},
                     {lines ? "tail" : "offset", std::to_string(lines.value_or(offset_))}});
  const std::int64_t start = std::stoll(reply);
  const std::string bytes = reply.substr(reply.find('\n') + 1);
  const std::int64_t dropped = start - std::exchange(offset_, start + std::ssize(bytes));
  return dropped > 0 && !lines ? store::notice_of_dropped(dropped) + bytes : bytes;
}

// The log is complete only if it gave nothing after the job was seen to have ended, or to have gone on.
bool LogReader::is_over() {
  const bool is_superseded = job_.at("attempt") > attempt_;
  if (is_superseded ? keeps_to_attempt_ : !job_.at("ended").is_null()) return true;
  if (is_superseded) {
    text::say(fmt::format("fairfeed: attempt {}", ++attempt_));
    offset_ = 0;
  }
  job_ = session_.get("/v1" + path_);
  return false;
}

void LogReader::follow(const std::function<void(std::string_view)>& take) {
  using namespace std::chrono_literals;
  for (auto pause = 2ms;;) {
    if (const std::string bytes = read(); !bytes.empty()) {
      take(bytes);
    } else if (is_over()) {
      return;
    } else if (job_.at("ended").is_null()) {
      std::this_thread::sleep_for(pause = std::min(2 * pause, 100ms));
    }
  }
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

#include "client/log_reader.h"

#include <thread>

#include <fmt/core.h>

#include "store/logs.h"
#include "text/say.h"

namespace fairfeed::client {

LogReader::LogReader(Channel& channel, std::int64_t job)
    : channel_(channel),
      path_(fmt::format("/v1/jobs/{}", job)),
      job_(channel.get(path_)),
      attempt_(std::max(job_.at("attempt").get<int>(), 1)) {}

void LogReader::keep_to(int attempt) {
  attempt_ = attempt;
  keeps_to_attempt_ = true;
}

std::string LogReader::read() {
  const std::optional<std::int64_t> lines = std::exchange(last_lines_, {});
  const std::string reply =
      channel_.send("GET", path_ + "/output",
                    {{"attempt", std::to_string(attempt_)},
                     {lines ? "tail" : "offset", std::to_string(lines.value_or(offset_))}});
  const std::int64_t start = std::stoll(reply);
  const std::string bytes = reply.substr(reply.find('\n') + 1);
  const std::int64_t dropped = start - std::exchange(offset_, start + std::ssize(bytes));
  has_missed_some_ = has_missed_some_ || (dropped > 0 && !lines);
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
  job_ = channel_.get(path_);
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

}  // namespace fairfeed::client

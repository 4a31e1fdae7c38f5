// `fairfeed events`
#include <thread>

#include <fmt/core.h>

#include "cli/queue/session.h"
#include "text/numbers.h"
#include "text/say.h"

namespace fairfeed::cli {
namespace {

std::string event_text(const Json& event) {
  std::string line =
      fmt::format("{}  {}  job {}  {}  {}", event.at("number").dump(), local_time(event.at("time")),
                  event.at("job").dump(), shown(event.at("user")), shown(event.at("state")));
  if (!event.at("runtime").is_null()) line += " after " + time_cell(event.at("runtime"));
  return event.at("reason").is_null() ? line : line + ": " + shown(event.at("reason"));
}

}  // namespace

// With --json each event is an object on a line of its own.
int show_events(const QueueFlags& flags) {
  using namespace std::chrono_literals;
  Session session{flags};
  if (flags.follow) session.outlast_restarts(Session::for_ever);
  client::Query query;
  if (flags.user) query["user"] = *flags.user;
  if (flags.batch) query["batch"] = *flags.batch;
  if (flags.after_id || !flags.follow) query["after"] = flags.after_id.value_or("0");
  if (flags.follow) query["wait"] = "30";
  for (std::optional<Json> end;;) {
    const Json reply = session.get("/v1/events", query);
    if (const std::int64_t missed = reply.at("missed"); missed > 0 && flags.after_id)
      text::say("fairfeed: the queue no longer keeps the next " + text::format_count(missed, "event"),
                text::Severity::warning);
    std::string lines;
    for (const Json& event : reply.at("events"))
      lines += (flags.json ? event.dump(-1, ' ', true) : event_text(event)) + '\n';
    print(lines);
    query["after"] = reply.at("next").dump();
    if (!end) end = reply.at("latest");
    if (!flags.follow && reply.at("next") >= *end) return 0;
    if (!session.is_served() && reply.at("next") == reply.at("latest")) std::this_thread::sleep_for(200ms);
  }
}

}  // namespace fairfeed::cli

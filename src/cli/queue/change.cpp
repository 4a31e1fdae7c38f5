// `fairfeed wait`, `cancel`, `boost`, `retry`, `requeue`, `signal` and `delete`
#include <algorithm>
#include <thread>

#include <fmt/core.h>

#include "cli/exit_code.h"
#include "cli/flag.h"
#include "cli/queue/session.h"
#include "text/input_error.h"
#include "text/numbers.h"
#include "text/say.h"

namespace fairfeed::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t ids_in_a_request = 1'000;
constexpr int exit_timed_out = 124;  // the exit code that timeout(1) uses

// Returns the request bodies that select the jobs. A long list of ids is split over several requests.
std::vector<Json> selections(const QueueFlags& flags) {
  const client::Query filter = filter_of(flags);
  if (flags.ids.empty() == filter.empty())
    throw text::InputError(
        "fairfeed: name either some jobs by their ids, or any of --batch, --user, --handler and --label");
  if (flags.ids.empty()) return {Json(filter)};
  std::vector<Json> all;
  for (std::size_t index = 0; index < flags.ids.size(); ++index) {
    if (index % ids_in_a_request == 0) all.emplace_back();
    all.back()["ids"].push_back(whole_flag("JOB", flags.ids[index], 1, limits::max_whole));
  }
  return all;
}

// Posts a change page by page. `extra` is added to each request and updated from each reply, so that every
// page of a boost uses the priority that the server chose for the first.
int change(const QueueFlags& flags, const char* path, std::string_view verb, std::string_view why_not,
           Json extra) {
  Session session{flags};
  std::int64_t matched = 0;
  std::int64_t changed = 0;
  for (Json request : selections(flags)) {
    request.update(extra);
    const auto [found, done] = session.change(path, request);
    matched += found;
    changed += done;
    for (const auto& [key, value] : extra.items()) value = request.at(key);
  }
  if (matched == 0) throw text::InputError("fairfeed: no job matches; see `fairfeed jobs`");
  std::string said = fmt::format("{} {}", verb, text::format_count(changed, "job"));
  if (extra.contains("priority") && changed > 0) said += " to priority " + extra["priority"].dump();
  if (changed < matched) said += fmt::format("; {} {}", text::format_count(matched - changed), why_not);
  extra.erase("cancelled");
  extra.update({{"matched", matched}, {"changed", changed}});
  return print_either(flags, extra, said);
}

// Waits for jobs to end. After the server's first reply, connection errors are retried, to survive a restart.
class Waiting {
 public:
  explicit Waiting(const QueueFlags& flags)
      : session_(flags),
        give_up_(os::Clock::now() + duration_flag("--timeout", flags.timeout.value_or("36500d"))) {}

  [[nodiscard]] const std::map<std::string, std::int64_t>& counts() const { return counts_; }

  /// Waits until all the jobs that `request` selects have ended. Returns false on a timeout.
  bool see_out(Json request) {
    for (request["after"] = 0; !request["after"].is_null();) {
      const Json next = ask(request);
      if (std::exchange(request["after"], next) != next) continue;
      if (os::Clock::now() >= give_up_) return false;
      if (session_.is_served()) continue;
      if (!std::exchange(warned_, true)) text::say("fairfeed: no server is running; waiting for one");
      std::this_thread::sleep_for(200ms);
    }
    return true;
  }

 private:
  // Sends one request, adds its counts, and returns the cursor for the next, which is null at the end.
  Json ask(Json request) {
    const double left = std::chrono::duration<double>(give_up_ - os::Clock::now()).count();
    request["wait"] = answered_ ? std::clamp(left, 0.0, 30.0) : 0;
    try {
      const Json reply = session_.post("/v1/wait", request);
      for (auto& [state, count] : counts_) count += reply.at(state).get<std::int64_t>();
      answered_ = true;
      return reply.at("next");
    } catch (const QueueError& error) {
      if (error.is_refusal() || !answered_) throw;
      std::this_thread::sleep_for(200ms);
      return request["after"];
    }
  }

  Session session_;
  os::Clock::time_point give_up_;
  std::map<std::string, std::int64_t> counts_{{"done", 0}, {"failed", 0}, {"cancelled", 0}};
  bool answered_ = false;
  bool warned_ = false;
};

}  // namespace

int cancel_jobs(const QueueFlags& flags) {
  return change(flags, "/v1/cancel", "cancelled", "had already finished", Json::object());
}
int retry_jobs(const QueueFlags& flags) {
  return change(flags, "/v1/retry", "queued again", "had not failed", {{"cancelled", flags.cancelled}});
}
int requeue_jobs(const QueueFlags& flags) {
  return change(flags, "/v1/requeue", "requeued", "not running, or already being stopped", Json::object());
}
int signal_jobs(const QueueFlags& flags) {
  return change(flags, "/v1/signal", "signalled", "not running",
                {{"signal", flags.signal.value_or("")}, {"all", flags.to_all}});
}
int delete_jobs(const QueueFlags& flags) {
  return change(flags, "/v1/delete", "deleted", "had yet to stop, so run this again", Json::object());
}
int boost_jobs(const QueueFlags& flags) {
  return change(flags, "/v1/boost", "boosted", "had already finished",
                {{"priority", flags.priority ? Json(*flags.priority) : Json{}}});
}

int await_jobs(const QueueFlags& flags) {
  Waiting waiting{flags};
  for (const Json& selection : selections(flags)) {
    if (waiting.see_out(selection)) continue;
    if (flags.json) print_either(flags, waiting.counts(), "");
    text::say("fairfeed: the time is up, and some have not ended");
    return exit_timed_out;
  }
  auto counts = waiting.counts();
  const std::int64_t bad = counts["failed"] + counts["cancelled"];
  if (bad + counts["done"] == 0) throw text::InputError("fairfeed: no job matches; see `fairfeed jobs`");
  print_either(flags, counts,
               fmt::format("{} done, {} failed, {} cancelled", text::format_count(counts["done"]),
                           text::format_count(counts["failed"]), text::format_count(counts["cancelled"])));
  return bad > 0 ? exit_job_failed : exit_ok;
}

}  // namespace fairfeed::cli

#include "pilot/controller.h"

#include <csignal>
#include <deque>
#include <random>
#include <set>

#include <fmt/format.h>

#include "job/codec.h"
#include "job/refusal.h"
#include "text/display.h"
#include "text/numbers.h"
#include "text/say.h"

namespace fairfeed::pilot {
namespace {

using namespace std::chrono_literals;
using client::Json;
using core::Duration;
using os::Clock;

constexpr Duration longest_pause = 15min;
constexpr std::int64_t starts_in_a_look = 50;
constexpr std::size_t digits_of_a_name = 8;

std::string random_digits() { return fmt::format("{:0{}x}", std::random_device{}(), digits_of_a_name); }

class Controller {
 public:
  Controller(client::Channel& queue, Cluster& cluster, const Plan& plan)
      : queue_(queue), cluster_(cluster), plan_(plan) {}

  // The queue hears of the pilots that are over before their tokens go, so that their jobs come back even if
  // this is killed in between.
  void look() try {
    report({});
    read_tokens();
    const Words over = compare(cluster_.list());
    if (std::exchange(is_blind_, false)) failure_.clear();
    const std::int64_t wanted = report(over);
    for (const std::string& name : over) clear(name);
    resize(wanted);
    report({});
  } catch (const ClusterError& error) {
    is_blind_ = true;
    if (std::exchange(failure_, error.what()) != error.what()) warn(failure_ + "; trying again");
  }

  void sign_off() {
    hold_ = {};
    report({});
  }

 private:
  struct Pilot {
    std::int64_t token = 0;
    std::optional<Status> status;  // as the cluster last gave it
    bool is_inherited = true;      // an earlier run made its token
    bool is_cancelled = false;
    int failures_before = 0;
    std::optional<Clock::time_point> connected;
  };

  static void tell(const std::string& message) { text::say("fairfeed: " + message); }
  static void warn(const std::string& message) {
    text::say("fairfeed: " + text::printable(message), text::Severity::warning);
  }
  [[nodiscard]] std::string prefix() const { return "pilot-" + plan_.pool + "-"; }

  void read_tokens() {
    const Json tokens = queue_.get("/v1/tokens").at("tokens");
    for (const Json& token : tokens) {
      const std::string name = token.at("user");
      if (token.at("role") == "worker" && name.starts_with(prefix()) &&
          name.size() == prefix().size() + digits_of_a_name)
        pilots_.try_emplace(name, Pilot{token.at("id")});
    }
  }

  // Updates each pilot's status, and returns those that are over. One that never reached the queue has
  // failed, whatever the cluster says.
  Words compare(const std::map<std::string, Status>& listed) {
    using enum Status::State;
    // The server remembers a worker for half a minute after it has left.
    const bool may_miss_a_pilot = plan_.interval > plan_.max_idle + 20s;
    Words over;
    for (auto& [name, pilot] : pilots_) {
      const bool may_have_worked =
          pilot.connected || pilot.is_inherited || pilot.is_cancelled || !pilot.status || may_miss_a_pilot;
      pilot.status = listed.contains(name) ? listed.at(name) : Status{ended, "the cluster no longer has it"};
      if (pilot.status->state == ended && !may_have_worked)
        pilot.status = {failed, "it ended before it reached the queue (" + pilot.status->reason + ")"};
      if (pilot.status->state >= ended) over.push_back(name);
      if (pilot.status->state == running && pilot.connected &&
          Clock::now() > *pilot.connected + 6 * plan_.interval)
        note_success(pilot);
    }
    return over;
  }

  // Returns how many pilots the queued jobs would fill. A pilot takes a moment to connect, so only the jobs
  // that would still fit after that count.
  std::int64_t report(const Words& over) {
    Json request{{"pool", plan_.pool},
                 {"controller", id_},
                 {"duration", job::seconds(hold_)},
                 {"max", plan_.most},
                 {"has", job::json_of(plan_.has)},
                 {"seats", plan_.slots},
                 {"takes", plan_.exec ? "payloads" : "commands"},
                 {"pending", Json::array()},
                 {"ended", over},
                 {"failure", failure_}};
    if (const std::optional<Duration> time = plan_.working_time())
      request["time_left"] = job::seconds(*time - std::min<Duration>(*time / 5, 1min));
    for (const auto& [name, pilot] : pilots_) {
      if (is_coming(pilot))
        request["pending"].push_back(
            {{"name", name},
             {"reason", pilot.status->state == Status::State::pending ? pilot.status->reason : "starting"}});
    }
    const Json reply = queue_.post("/v1/pilots", request);
    for (const Json& name : reply.at("connected")) pilots_.at(name).connected = Clock::now();
    return reply.at("wanted");
  }

  static bool is_coming(const Pilot& pilot) {
    return pilot.status && pilot.status->state < Status::State::ended && !pilot.connected &&
           !pilot.is_cancelled;
  }

  void clear(const std::string& name) {
    const Pilot& pilot = pilots_.at(name);
    const bool has_failed = pilot.status.value().state == Status::State::failed;
    const std::string more = cluster_.clear(name, has_failed);
    try {
      queue_.send("DELETE", fmt::format("/v1/tokens/{}", pilot.token));
    } catch (const QueueError& error) {
      if (error.status() != static_cast<int>(job::Fault::not_found)) throw;
    }
    if (has_failed)
      note_failure(pilot, name, pilot.status.value().reason + (more.empty() ? "" : ": " + more));
    if (!has_failed && pilot.connected) note_success(pilot);
    if (!has_failed && pilot.connected) tell(name + " has left");
    pilots_.erase(name);
  }

  // Pilots that were submitted together mostly fail together, and that counts once.
  void note_failure(const Pilot& pilot, const std::string& name, const std::string& cause) {
    failure_ = cause;
    if (pilot.failures_before >= failures_) {
      pause_ = std::min(2 * std::max(pause_, plan_.interval), longest_pause);
      next_start_ = Clock::now() + pause_;
      ++failures_;
    }
    warn(fmt::format("{} failed: {}; the next is tried in {}", name, cause, text::format_duration(pause_)));
  }

  void note_success(const Pilot& pilot) {
    if (pilot.failures_before < failures_ || pause_ == 0s) return;
    pause_ = {};
    next_start_ = {};
    failure_.clear();
  }

  // After a failure it tries one pilot at a time. A pending pilot keeps its place in the cluster's queue
  // until it has not been needed for as long as it would have stayed idle.
  void resize(std::int64_t wanted) {
    const Clock::time_point now = Clock::now();
    while (!demands_.empty() && demands_.back().second <= wanted) demands_.pop_back();
    demands_.emplace_back(now, wanted);
    while (demands_.front().first + plan_.max_idle < now) demands_.pop_front();

    const std::int64_t coming =
        std::ranges::count_if(pilots_, [](const auto& entry) { return is_coming(entry.second); });
    const std::int64_t room = plan_.most - std::ssize(pilots_);
    const std::int64_t allowed = pause_ > 0s ? 1 - coming : starts_in_a_look;
    for (std::int64_t count = std::min({wanted - coming, room, allowed});
         count > 0 && Clock::now() >= next_start_; --count)
      start();

    const std::int64_t leaving =
        std::ranges::count_if(pilots_, [](const auto& entry) { return entry.second.is_cancelled; });
    std::int64_t surplus = std::max(coming - demands_.front().second, -room - leaving);
    for (auto& [name, pilot] : pilots_) {
      if (surplus <= 0 || !is_coming(pilot) || pilot.status.value().state != Status::State::pending) continue;
      cluster_.cancel(name);
      pilot.is_cancelled = true;
      --surplus;
      tell(name + " is withdrawn, as it is no longer needed");
    }
  }

  // A submit that failed may still have taken effect, so the pilot is kept until the cluster is seen not to
  // have it.
  void start() {
    const std::string name = prefix() + random_digits();
    const Json token = queue_.post("/v1/tokens", {{"role", "worker"}, {"user", name}});
    Pilot& pilot =
        pilots_[name] = {.token = token.at("id"), .is_inherited = false, .failures_before = failures_};
    try {
      cluster_.start(name, token.at("token"));
      pilot.status = {Status::State::pending, "submitted"};
      tell(name + " is submitted");
    } catch (const ClusterError& error) {
      note_failure(pilot, name, error.what());
    }
    report({});
  }

  client::Channel& queue_;
  Cluster& cluster_;
  const Plan& plan_;
  const std::string id_ = random_digits();
  Duration hold_ = 3 * plan_.interval + 5s;
  std::map<std::string, Pilot> pilots_;
  std::deque<std::pair<Clock::time_point, std::int64_t>>
      demands_;  // the recent ones that no later one exceeds
  std::string failure_;
  bool is_blind_ = false;
  int failures_ = 0;
  Duration pause_{};
  Clock::time_point next_start_;
};

// Returns false if a signal to stop has come.
bool sleep_until(Clock::time_point time, os::Signals& signals) {
  do {
    pollfd event{signals.fd(), POLLIN, 0};
    os::wait_for({&event, 1}, time);
    while (const std::optional<int> signal = signals.take()) {
      if (signal != SIGCHLD) return false;
    }
  } while (Clock::now() < time);
  return true;
}

}  // namespace

std::optional<Duration> Plan::working_time() const {
  return max_time ? std::optional{*max_time - std::min<Duration>(*max_time / 20, 30s)} : std::nullopt;
}

Words Plan::arguments_of(const std::string& name, const std::string& certificate) const {
  Words words{"work",           "--server=" + server,
              "--name=" + name, fmt::format("--jobs={}", slots),
              "--evictable",    fmt::format("--max-idle={}", job::seconds(max_idle))};
  for (const auto& [resource, amount] : has) words.push_back(fmt::format("--has={}={}", resource, amount));
  if (const std::optional<Duration> time = working_time())
    words.push_back(fmt::format("--max-time={}", job::seconds(*time)));
  if (!cacert.empty()) words.push_back("--cacert=" + certificate);
  if (exec) words.push_back("--exec=" + *exec);
  if (enforces) words.emplace_back("--enforce");
  return words;
}

void keep_pool(client::Channel& queue, Cluster& cluster, const Plan& plan, os::Signals& signals) {
  Controller controller{queue, cluster, plan};
  std::string trouble;
  do {
    try {
      controller.look();
      if (!std::exchange(trouble, "").empty()) text::say("fairfeed: keeping the pool again");
    } catch (const QueueError& error) {
      if (error.is_refusal() && error.status() != static_cast<int>(job::Fault::conflict)) throw;
      if (std::exchange(trouble, error.what()) != error.what())
        text::say_lines("fairfeed: " + trouble + "; trying again", text::Severity::warning);
    }
  } while (sleep_until(Clock::now() + plan.interval, signals));
  try {
    controller.sign_off();
  } catch (const QueueError&) {
    // The server forgets the pool by itself.
  }
}

}  // namespace fairfeed::pilot

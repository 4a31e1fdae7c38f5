// A worker that may be on another machine: leases come in, and go through private slots to the same worker
// processes as a folder's own.
#include <future>
#include <map>
#include <thread>

#include <fmt/core.h>

#include "cli/exit_code.h"
#include "cli/flag.h"
#include "cli/queue/work.h"
#include "cli/say.h"
#include "os/bell.h"
#include "os/capped_file.h"
#include "os/folder.h"
#include "slots/board.h"

namespace fairfeed::cli {
namespace {

using namespace std::chrono_literals;
using os::Clock;

constexpr std::size_t log_part = 256'000;

/// One long poll at a time, on a thread, so that the jobs are looked after meanwhile.
class Poller {
 public:
  explicit Poller(client::Link link) : link_(std::move(link)) { link_.patience = 45s; }

  [[nodiscard]] int fd() const { return bell_.fd(); }
  [[nodiscard]] bool is_asking() const { return reply_.valid(); }
  void give_up() { thread_.request_stop(); }

  void ask(const Json& request) {
    std::packaged_task<Json()> task{[this, request] { return Json::parse(link_.lease(request)); }};
    reply_ = task.get_future();
    thread_ = std::jthread{[this, task = std::move(task)](const std::stop_token& stop) mutable {
      link_.stop = stop;
      task();
      bell_.ring();
    }};
  }

  /// Once `fd` is readable. Throws QueueError.
  Json take() {
    bell_.clear();
    thread_.join();
    return reply_.get();
  }

 private:
  client::Link link_;
  os::Bell bell_;
  std::future<Json> reply_;
  std::jthread thread_;
};

class Relay {
 public:
  Relay(const QueueFlags& flags, os::Signals& signals)
      : signals_(signals),
        link_(address_of(flags)),
        poller_(link_.twin()),
        request_(offer_of(flags)),
        duration_(duration_flag("--lease", flags.lease.value_or("30s"))),
        pool_(pool_for(flags, folder_.path(), 1)),
        stopping_(flags.of_server),
        of_server_(flags.of_server) {
    if (duration_ < 1s) refuse_flag("--lease", flags.lease.value_or(""), "this is under a second");
    request_.update({{"seats", pool_for(flags, "", 1).size},
                     {"wait", 25},
                     {"duration", std::chrono::duration<double>(duration_).count()}});
    link_.patience =
        std::chrono::ceil<std::chrono::milliseconds>(std::min<core::Duration>(duration_ / 4, 5s));
  }

  int run() {
    while (!stopping_.is_overdue() && !(stopping_.is_asked() && jobs_.empty() && !poller_.is_asking())) {
      while (pool_.next_growth() <= Clock::now()) pool_.grow();
      sleep();
      stopping_.heed(signals_, pool_);
      for (feeder::Report& report : board_.collect()) jobs_.at(report.job).report = std::move(report);
      attempt([&] { tell_server(); });
      give_up_lapsed();
      ask_for_more();
    }
    return exit_ok;
  }

 private:
  struct Job {
    std::string lease;
    std::filesystem::path log;
    Clock::time_point confirmed;
    std::int64_t log_sent = 0;
    bool lost = false;
    std::optional<feeder::Report> report;
  };

  void sleep() {
    std::vector<pollfd> events{{signals_.fd(), POLLIN, 0}, {poller_.fd(), POLLIN, 0}};
    Clock::time_point until = std::min(
        {board_.before_sleep(events), stopping_.deadline(), pool_.next_growth(), Clock::now() + 1min});
    if (!jobs_.empty())
      until = std::min(until, std::max(more_to_send_ ? Clock::time_point{} : next_beat_, next_try_));
    if (next_try_ > Clock::now()) until = std::min(until, next_try_);
    os::wait_for(events, until);
    board_.after_sleep(std::span{events}.subspan(2));
    if (events[1].revents == 0) return;
    try {
      start(poller_.take());
    } catch (const QueueError& error) {
      note(error);
    }
  }

  template <class Ask>
  void attempt(Ask ask) {
    try {
      if (Clock::now() >= next_try_) ask();
    } catch (const QueueError& error) {
      note(error);
    }
  }

  void note(const QueueError& error) {
    if (error.is_refusal() && error.status() != static_cast<int>(queue::Fault::too_many)) throw error;
    next_try_ = Clock::now() + 250ms;
    if (!stopping_.is_asked() && !of_server_ && !std::exchange(cut_off_, true))
      say_lines(fmt::format("fairfeed: {}; trying again", error.what()), Severity::warning);
  }

  void ask_for_more() {
    if (stopping_.is_asked()) return poller_.give_up();
    if (poller_.is_asking() || Clock::now() < next_try_ || board_.workers() <= jobs_.size()) return;
    request_["max"] = board_.workers() - jobs_.size();
    poller_.ask(request_);
  }

  // Here a job goes by a number of its own, as it may be leased again while its old attempt is being ended.
  void start(const Json& reply) {
    cut_off_ = false;
    std::vector<feeder::Assignment> assignments;
    for (const Json& job : reply.at("jobs")) {
      const feeder::JobId number{++started_};
      const std::filesystem::path log = folder_.path() / fmt::format("{}.log", started_);
      jobs_[number] = {job.at("lease"), log, Clock::now()};
      const Json details{{"account", job.at("account")},
                         {"folder", job.at("folder")},
                         {"devices", job.at("devices")},
                         {"log", log},
                         {"log_limit", reply.at("log_limit")}};
      assignments.push_back(
          {number, job.at("attempt"), job.at("id").dump(), job.at("user"),
           job.contains("payload") ? job.at("payload") : job.at("command"),
           std::chrono::round<core::Duration>(std::chrono::duration<double>{job.at("timeout").get<double>()}),
           0, details.dump()});
    }
    board_.hand_over(assignments);
  }

  void tell_server() {
    const bool beat = Clock::now() >= next_beat_;
    if (beat) heartbeat();
    more_to_send_ = true;  // if a call throws
    bool more = false;
    std::vector<feeder::JobId> done;
    for (auto& [number, job] : std::map{jobs_}) {
      if (!beat && !job.report) continue;
      if (!job.lost && send_log(jobs_.at(number))) {
        more = true;
      } else if (job.report && (job.lost || job.report->is_success())) {
        done.push_back(number);
      } else if (job.report) {
        link_.post("/v1/fail", failure_of(job.lease, *job.report));
        forget(number);
      }
    }
    Json leases;
    for (const feeder::JobId number : done) {
      if (!jobs_.at(number).lost) leases.push_back(jobs_.at(number).lease);
    }
    if (!leases.is_null())
      link_.send("POST", "/v1/complete", {{"in_time", "true"}}, client::encoded({{"leases", leases}}));
    for (const feeder::JobId number : done) forget(number);
    more_to_send_ = more;
  }

  static Json failure_of(const std::string& lease, const feeder::Report& report) {
    const bool withdrawn = report.ending == feeder::Ending::withdrawn;
    return {{"leases", {lease}},
            {"ending", feeder::name_of(withdrawn ? feeder::Ending::interrupted : report.ending)},
            {"code", std::max(report.code, 1)}};
  }

  void heartbeat() {
    const Clock::time_point asked = Clock::now();
    Json leases;
    for (const auto& [number, job] : jobs_) leases.push_back(job.lease);
    const Json reply = leases.is_null() ? Json{} : link_.post("/v1/heartbeat", {{"leases", leases}});
    next_beat_ = asked + std::min<core::Duration>(duration_ / 4, 1s);
    for (auto& [number, job] : jobs_) {
      const auto lists = [&, &lease = job.lease](const char* key) {
        return std::ranges::count(reply.at(key), Json(lease)) > 0;
      };
      job.confirmed = asked;
      job.lost = job.lost || lists("stale");
      if (job.lost || lists("cancelled")) board_.interrupt(number);
    }
  }

  // True if there may be more.
  bool send_log(Job& job) {
    const std::string bytes = os::read_part(job.log, job.log_sent, log_part);
    try {
      if (!bytes.empty())
        link_.send("POST", "/v1/leases/" + job.lease + "/log", {{"offset", std::to_string(job.log_sent)}},
                   bytes);
    } catch (const QueueError& error) {
      if (error.status() == 0 || error.status() >= 503) throw;  // any other costs only the log
    }
    job.log_sent += std::ssize(bytes);
    return bytes.size() == log_part;
  }

  // A job must be over here before the server gives it to another.
  void give_up_lapsed() {
    for (auto& [number, job] : std::map{jobs_}) {
      const auto silence = Clock::now() - job.confirmed;
      if (silence > duration_ - std::min<core::Duration>(duration_ / 2, 8s)) board_.interrupt(number);
      if (job.report && stopping_.is_asked() && silence > duration_) forget(number);
    }
  }

  void forget(feeder::JobId number) {
    std::error_code absent;
    std::filesystem::remove(jobs_.extract(number).mapped().log, absent);
  }

  os::Signals& signals_;
  client::Link link_;
  Poller poller_;
  Json request_;
  core::Duration duration_;
  os::Folder folder_ = os::Folder::temporary();
  slots::Board board_{folder_.path(), 2 * limits::max_workers};
  worker::Pool pool_;
  Stopping stopping_;
  bool of_server_;  // which says what need be said
  std::map<feeder::JobId, Job> jobs_;
  std::int64_t started_ = 0;
  Clock::time_point next_beat_;
  Clock::time_point next_try_;
  bool more_to_send_ = false;
  bool cut_off_ = false;
};

}  // namespace

int work_on_leases(const QueueFlags& flags, os::Signals& signals) { return Relay{flags, signals}.run(); }

}  // namespace fairfeed::cli

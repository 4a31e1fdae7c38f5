#include "worker/work.h"

#include "client/agent.h"
#include "core/limits.h"
#include "os/local_socket.h"
#include "slots/outlet.h"
#include "text/say.h"
#include "worker/home.h"
#include "worker/pool_keeper.h"

namespace fairfeed::worker {
namespace {

using namespace std::chrono_literals;
using Phase = PoolKeeper::Phase;

// Asks the server to open slots, and again after each restart. The worker processes exit when those close.
// The jobs' records are in the server's spool, so it is the server that finds them again.
class ServersSlots final : public os::Waitable {
 public:
  ServersSlots(const WorkPlan& plan, client::Json offer, PoolKeeper& keeper)
      : plan_(plan), offer_(std::move(offer)), keeper_(keeper), link_(plan.address) {}

  os::Clock::time_point before_sleep(std::vector<pollfd>& /*events*/) override {
    return folder_.empty() ? next_try_ : os::Clock::now() + 1s;
  }
  void after_sleep(std::span<const pollfd> /*events*/) override {}

  void turn() try {
    if (!folder_.empty() && !are_open()) forget();
    if ((!folder_.empty() && !has_news_) || is_draining_ || os::Clock::now() < next_try_) return;
    const client::Json reply = link_.post("/internal/boards", offer_);
    has_warned_ = has_news_ = false;
    if (folder_ == reply.at("folder").get<std::string>()) return;
    ProcessOptions process = plan_.process;
    process.slots = folder_ = reply.at("folder").get<std::string>();
    process.spool = reply.at("spool").get<std::string>();
    keeper_.start(pool_of(process, plan_.workers));
  } catch (const QueueError& error) {
    if (error.is_refusal()) throw;
    next_try_ = os::Clock::now() + 250ms;
    if (!std::exchange(has_warned_, true))
      text::say_lines("fairfeed: " + std::string{error.what()} + "; waiting for one",
                      text::Severity::warning);
  }

  void pass_over(const job::Devices& in_use) {
    offer_["in_use"] = in_use;
    has_news_ = true;
  }

  void drain() try {
    if (std::exchange(is_draining_, true) || folder_.empty()) return;
    keeper_.pool().stop_growing();
    link_.send("DELETE", "/internal/boards/" + folder_.filename().string());
  } catch (const QueueError& error) {
    if (error.is_refusal()) throw;
    forget();
  }
  [[nodiscard]] bool is_drained() const { return is_draining_ && keeper_.pool().is_empty(); }
  void stop_adopted() {}

 private:
  // A worker process exits when the server does. If all are busy, the folder shows that there is a new
  // server.
  [[nodiscard]] bool are_open() const {
    const Pool& pool = keeper_.pool();
    std::error_code gone;
    return std::filesystem::exists(folder_, gone) &&
           (!(pool.is_short() || pool.is_empty()) || os::connect_to(slots::socket_in(folder_)));
  }
  void forget() {
    keeper_.start({.size = 0});
    folder_.clear();
  }

  const WorkPlan& plan_;
  client::Json offer_;
  PoolKeeper& keeper_;
  client::Link link_;
  std::filesystem::path folder_;
  os::Clock::time_point next_try_;
  bool has_news_ = false;
  bool has_warned_ = false;
  bool is_draining_ = false;
};

// Drives an agent, and ends its work when the worker has been idle for too long, or its time is up.
class Leasing final : public os::Waitable {
 public:
  Leasing(const WorkPlan& plan, client::Agent::Options options, job::Executor& executor, PoolKeeper& keeper)
      : max_idle_(plan.max_idle),
        keeper_(keeper),
        agent_(client::Link{plan.address}, with_limits(plan, std::move(options)), executor) {}

  os::Clock::time_point before_sleep(std::vector<pollfd>& events) override {
    return std::min({agent_.before_sleep(events), drains_at_, stops_at_});
  }
  void after_sleep(std::span<const pollfd> events) override { agent_.after_sleep(events); }

  // An idle worker leaves between two polls, so that no job is on its way to it.
  void turn() {
    const os::Clock::time_point now = os::Clock::now();
    if (agent_.has_jobs()) last_busy_ = now;
    agent_.turn();
    if (now >= drains_at_) drain();
    if (now >= stops_at_) {
      stops_at_ = os::Clock::time_point::max();
      keeper_.stop();
    }
    if (!max_idle_ || now < last_busy_ + *max_idle_ || agent_.has_jobs() || agent_.is_polling()) return;
    if (!agent_.failure().empty()) throw QueueError(0, agent_.failure());
    drain();
  }

  void pass_over(const job::Devices& in_use) { agent_.pass_over(in_use); }
  void drain() {
    drains_at_ = os::Clock::time_point::max();
    agent_.drain();
  }
  [[nodiscard]] bool is_drained() const { return agent_.is_drained(); }
  void stop_adopted() { agent_.stop_adopted(); }

 private:
  // The jobs are stopped early enough to end and be reported. One of unknown length that started shortly
  // before then would most likely be cut short, so no job is taken in the last minutes.
  client::Agent::Options with_limits(const WorkPlan& plan, client::Agent::Options options) {
    if (plan.max_idle) options.wait = std::min(options.wait, *plan.max_idle / 2);
    if (plan.is_evictable) options.offer["evictable"] = true;
    if (plan.is_evictable) options.hold_of_a_failure = 500ms;
    if (!plan.max_time) return options;
    stops_at_ =
        last_busy_ + *plan.max_time - std::min<core::Duration>(*plan.max_time / 10, limits::kill_grace + 2s);
    drains_at_ = stops_at_ - std::min<core::Duration>(*plan.max_time / 20, 5min);
    options.leaves = stops_at_;
    return options;
  }

  std::optional<core::Duration> max_idle_;
  PoolKeeper& keeper_;
  os::Clock::time_point last_busy_ = os::Clock::now();
  os::Clock::time_point drains_at_ = os::Clock::time_point::max();
  os::Clock::time_point stops_at_ = os::Clock::time_point::max();
  client::Agent agent_;
};

// A worker that the server refuses, as when its token is revoked, could never report its jobs, so it ends
// them.
template <class Supply>
void work_on(Supply& supply, PoolKeeper& keeper, const Home& home, GpuWatch gpus) try {
  for (os::WaitGroup waits{&keeper, &gpus, &supply}; !supply.is_drained(); supply.turn()) {
    if (gpus.take_news()) supply.pass_over(gpus.in_use());
    waits.sleep();
    if (keeper.phase() == Phase::leaving) return home.offer_to_a_successor();
    if (keeper.phase() == Phase::overdue) return keeper.pool().kill();
    if (keeper.phase() == Phase::working) continue;
    supply.drain();
    keeper.phase() == Phase::draining ? home.offer_to_a_successor() : supply.stop_adopted();
  }
} catch (const QueueError&) {
  supply.stop_adopted();
  keeper.pool().kill();
  throw;
}

}  // namespace

// The server's own machine has its name already.
void work(const WorkPlan& plan, os::Signals& signals) {
  const Home home{{plan.address, plan.name, plan.state, plan.process.program.has_value(), plan.is_evictable,
                   plan.uses_servers_slots ? 2 : 1}};
  client::Json offer = plan.offer;
  offer.update({{"worker", home.id()}, {"name", home.name()}, {"seats", plan.workers}});
  using Manner = PoolKeeper::Manner;
  const Manner usual = plan.is_of_a_server ? Manner::drains_quietly : Manner::drains;
  const Manner manner = plan.is_evictable ? Manner::gives_back : usual;
  if (plan.uses_servers_slots) {
    PoolKeeper keeper{signals, manner};
    ServersSlots slots{plan, offer, keeper};
    return work_on(slots, keeper, home, GpuWatch{plan.gpus});
  }
  slots::SlotOutlet outlet{home.folder(), 2 * limits::max_workers};
  client::Agent::Options options{offer, plan.lease, 25s, home.folder() / "running"};
  if (!plan.is_of_a_server)
    options.warn = [](const std::string& message) {
      text::say_lines("fairfeed: " + message, text::Severity::warning);
    };
  ProcessOptions process = plan.process;
  process.slots = home.folder();
  process.spool = options.spool;
  PoolKeeper keeper{signals, manner};
  Leasing leasing{plan, std::move(options), outlet, keeper};
  keeper.start(pool_of(process, plan.workers));
  work_on(leasing, keeper, home, GpuWatch{plan.gpus});
}

}  // namespace fairfeed::worker

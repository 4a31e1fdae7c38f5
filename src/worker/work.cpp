#include "worker/work.h"

#include "client/agent.h"
#include "core/limits.h"
#include "os/folder.h"
#include "os/local_socket.h"
#include "slots/outlet.h"
#include "text/say.h"
#include "worker/supervisor.h"

namespace fairfeed::worker {
namespace {

using namespace std::chrono_literals;
using Phase = Supervisor::Phase;

// Asks the server to open slots, and again after each restart. The worker processes exit when those close.
class ServersSlots final : public os::Waitable {
 public:
  ServersSlots(const WorkPlan& plan, Supervisor& supervisor)
      : plan_(plan), supervisor_(supervisor), link_(plan.address) {}

  os::Clock::time_point before_sleep(std::vector<pollfd>& /*events*/) override {
    return folder_.empty() ? next_try_ : os::Clock::time_point::max();
  }
  void after_sleep(std::span<const pollfd> /*events*/) override {}

  void turn() try {
    const Pool& pool = supervisor_.pool();
    if (!folder_.empty() && (pool.is_short() || pool.is_empty()) && !are_open()) forget();
    if (!folder_.empty() || is_draining_ || os::Clock::now() < next_try_) return;
    folder_ = link_.post("/internal/boards", plan_.offer).at("folder").get<std::string>();
    supervisor_.start(pool_of({folder_, plan_.program}, plan_.workers));
    has_warned_ = false;
  } catch (const QueueError& error) {
    if (error.is_refusal()) throw;
    next_try_ = os::Clock::now() + 250ms;
    if (!std::exchange(has_warned_, true))
      text::say_lines("fairfeed: " + std::string{error.what()} + "; waiting for one",
                      text::Severity::warning);
  }

  void drain() try {
    if (std::exchange(is_draining_, true) || folder_.empty()) return;
    supervisor_.pool().stop_growing();
    link_.send("DELETE", "/internal/boards/" + folder_.filename().string());
  } catch (const QueueError& error) {
    if (error.is_refusal()) throw;
    forget();
  }
  [[nodiscard]] bool is_drained() const { return is_draining_ && supervisor_.pool().is_empty(); }

 private:
  [[nodiscard]] bool are_open() const {
    std::error_code gone;
    return std::filesystem::exists(folder_, gone) && os::connect_to(slots::socket_in(folder_));
  }
  void forget() {
    supervisor_.start({.size = 0});
    folder_.clear();
  }

  const WorkPlan& plan_;
  Supervisor& supervisor_;
  client::Link link_;
  std::filesystem::path folder_;
  os::Clock::time_point next_try_;
  bool has_warned_ = false;
  bool is_draining_ = false;
};

template <class Supply>
void work_on(Supply& supply, Supervisor& supervisor) {
  for (os::WaitGroup waits{&supervisor, &supply};
       supervisor.phase() != Phase::overdue && !supply.is_drained();) {
    waits.sleep();
    if (supervisor.phase() != Phase::working) supply.drain();
    supply.turn();
  }
}

}  // namespace

void work(const WorkPlan& plan, os::Signals& signals) {
  const auto manner = plan.is_of_a_server ? Supervisor::Manner::drains_quietly : Supervisor::Manner::drains;
  if (plan.uses_servers_slots) {
    Supervisor supervisor{signals, manner};
    ServersSlots slots{plan, supervisor};
    return work_on(slots, supervisor);
  }
  const os::Folder folder = os::Folder::temporary();
  slots::SlotOutlet outlet{folder.path(), 2 * limits::max_workers};
  Supervisor supervisor{signals, manner};
  supervisor.start(pool_of({folder.path(), plan.program}, plan.workers));
  client::Agent::Options options{plan.offer, plan.lease, 25s, folder.path()};
  options.offer["seats"] = plan.workers;
  if (!plan.is_of_a_server)
    options.warn = [](const std::string& message) {
      text::say_lines("fairfeed: " + message, text::Severity::warning);
    };
  client::Agent agent{client::Link{plan.address}, std::move(options), outlet};
  work_on(agent, supervisor);
}

}  // namespace fairfeed::worker

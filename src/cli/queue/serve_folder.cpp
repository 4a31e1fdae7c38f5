// The one server of a folder: wires its service to its sockets, its slots and its own workers.
#include "cli/flag.h"
#include "cli/queue/doors.h"
#include "cli/queue/folder.h"
#include "cli/queue/serve.h"
#include "os/folder.h"
#include "os/local_socket.h"
#include "queue/service.h"
#include "store/queue.h"
#include "store/sqlite/queue.h"

namespace fairfeed::cli {
namespace {

namespace fs = std::filesystem;

os::FileLock claim_folder(const fs::path& folder) {
  prepare_folder(folder);
  warn_if_on_a_network(folder);
  const os::FileLock in_line = wait_in_line(folder);
  std::optional<os::FileLock> lock = take_sole_use(folder);
  if (!lock)
    refuse_flag("--queue", folder.string(),
                "another fairfeed is serving or running this queue; stop it, or name another folder");
  return std::move(*lock);
}

worker::PoolOptions own_workers(const ServePlan& plan) {
  worker::PoolOptions pool = pool_for(plan.flags, plan.options.folder, 0);
  pool.open_files = plan.open_files;
  return pool;
}

class Serving {
 public:
  Serving(ServePlan& plan, os::Signals& signals)
      : signals_(signals),
        supervisor_(plan.supervisor),
        socket_(client::socket_in(plan.options.folder)),
        sole_use_(claim_folder(plan.options.folder)),
        listener_(os::listen_at(socket_)),
        database_(store::open_queue(plan.options.folder)),
        service_(database_, plan.options_with([this] { return doors_.dashboard_url(); }), queue::Now::read()),
        doors_(service_, plan),
        pool_(own_workers(plan)) {
    const queue::Options& options = plan.options;
    fs::permissions(
        socket_, fs::perms::all & ~(fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec));
    fs::remove_all(options.folder / "boards");
    for (const char* name : {"boards", "logs"}) os::Folder::at(options.folder / name).keep();
    store::sqlite::prefetch_lines(options.folder);
    doors_.add(std::move(listener_));
  }
  Serving(const Serving&) = delete;
  Serving& operator=(const Serving&) = delete;

  ~Serving() {
    std::error_code ignored;
    fs::remove(socket_, ignored);
  }

  queue::Engine& engine() { return service_.engine(); }
  void turn() { service_.turn(queue::Now::read()); }

  // Leases outlast a restart, so a drain waits only for the jobs in the slots.
  void run() {
    while (!stopping_.is_asked() ||
           (engine().crew.in_slots() > 0 && engine().feeder() != nullptr && !stopping_.is_overdue())) {
      if (!stopping_.is_asked()) pool_.grow();
      sleep();
      stopping_.heed(signals_, pool_);
      if (stopping_.is_asked() && !engine().crew.is_draining()) supervisor_.tell("STOPPING=1");
      if (stopping_.is_asked()) engine().crew.drain();
      turn();
      doors_.flush();
    }
    engine().checkpoint();
  }

 private:
  void sleep() {
    std::vector<pollfd> events{{signals_.fd(), POLLIN, 0}};
    os::Clock::time_point until = std::min(wake_time(service_.next_timer()), stopping_.deadline());
    if (!stopping_.is_asked()) until = std::min(until, pool_.next_growth());
    until = std::min(until, doors_.before_sleep(events));
    const os::Clock::time_point for_slots = wake_time(engine().crew.before_sleep(events));
    os::wait_for(events, engine().feeder() != nullptr ? std::min(until, for_slots) : until);
    engine().crew.after_sleep(doors_.after_sleep(std::span{events}.subspan(1)));
  }

  os::Signals& signals_;
  const os::Supervisor& supervisor_;
  fs::path socket_;
  os::FileLock sole_use_;
  os::Descriptor listener_;  // clients wait in its backlog while the queue is opened
  store::Database database_;
  queue::Service service_;
  Doors doors_;
  worker::Pool pool_;
  Stopping stopping_;
};

}  // namespace

void serve_folder(ServePlan& plan, os::Signals& signals) {
  Serving serving{plan, signals};
  if (plan.policy) serving.engine().apply(*plan.policy);
  serving.engine().resource_names.offer(plan.offer.has);
  serving.engine().crew.add_board(plan.options.folder, plan.offer, false);
  serving.turn();
  plan.announce(serving.engine().policy_name());
  serving.run();
}

}  // namespace fairfeed::cli

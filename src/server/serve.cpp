#include "server/serve.h"

#include "api/bodies.h"
#include "client/link.h"
#include "os/folder.h"
#include "os/local_socket.h"
#include "os/service_manager.h"
#include "server/listeners.h"
#include "server/node.h"
#include "store/folder.h"
#include "store/queue.h"
#include "store/sqlite/queue.h"
#include "text/input_error.h"
#include "worker/pool_keeper.h"

namespace fairfeed::server {
namespace {

using namespace std::chrono_literals;
using Phase = worker::PoolKeeper::Phase;
namespace fs = std::filesystem;

constexpr std::chrono::seconds wait_for_own_workers{5};

// The server's event loop. `Host` is api::Frontend for a queue in a folder, or Node for one in PostgreSQL.
template <class Host>
class Loop {
 public:
  Loop(Host& host, Plan& plan, os::Signals& signals, const os::ServiceManager& manager)
      : host_(host),
        plan_(plan),
        manager_(manager),
        listeners_(host, plan),
        keeper_(signals, worker::PoolKeeper::Manner::drains) {}

  Listeners& listeners() { return listeners_; }
  void add(os::Waitable& part) { waits_.add(part); }
  [[nodiscard]] bool is_stopping() const { return keeper_.phase() == Phase::stopping; }
  worker::Pool& pool() { return keeper_.pool(); }
  [[nodiscard]] bool is_working() const { return keeper_.phase() == Phase::working; }

  void step(os::Clock::time_point until = os::Clock::time_point::max()) {
    waits_.sleep(until);
    if (!is_working() && keeper_.phase() != Phase::leaving && drain_) std::exchange(drain_, {})();
    host_.turn(queue::Now::read());
    listeners_.flush();
  }

  // Starts the server's own workers, and says that it is ready once they have joined, so that whoever waits
  // for that finds the whole machine. Workers that cannot start do not keep it from serving the others.
  void start(const std::string& policy, const std::function<bool()>& have_joined) {
    keeper_.start(plan_.workers);
    const os::Clock::time_point deadline = os::Clock::now() + wait_for_own_workers;
    while (plan_.workers.size > 0 && is_working() && os::Clock::now() < deadline && !have_joined())
      step(os::Clock::now() + 10ms);
    plan_.announce(policy);
    manager_.tell("READY=1");
  }

  // Serves until a signal, then calls `drain`, and goes on until `is_drained` or the grace period ends.
  void run(
      const std::function<void()>& drain, const std::function<bool()>& is_drained,
      const std::function<void()>& after_step = [] {}) {
    drain_ = [&] {
      manager_.tell("STOPPING=1");
      drain();
    };
    if (!is_working()) step({});  // the signal came while the server was starting
    for (; is_working() || (!is_drained() && keeper_.phase() < Phase::overdue); after_step()) step();
    if (keeper_.phase() == Phase::overdue) pool().kill();
  }

 private:
  Host& host_;
  Plan& plan_;
  const os::ServiceManager& manager_;
  Listeners listeners_;
  worker::PoolKeeper keeper_;
  os::WaitGroup waits_{&keeper_, &listeners_, &host_};
  std::function<void()> drain_;
};

os::FileLock claim_folder(const fs::path& folder) {
  store::prepare_folder(folder);
  store::warn_if_on_a_network(folder);
  const os::FileLock in_line = store::wait_in_line(folder);
  if (std::optional<os::FileLock> lock = store::take_sole_use(folder)) return std::move(*lock);
  text::refuse_flag("--queue", folder.string(),
                    "another fairfeed is serving or running this queue; stop it, or name another folder");
}

// Remote workers' leases survive a restart, so draining waits only for the jobs in the slots.
void serve_folder(Plan& plan, os::Signals& signals, const os::ServiceManager& manager) {
  const fs::path& folder = plan.options.folder;
  const os::FileLock sole_use = claim_folder(folder);
  const fs::path socket = client::socket_in(folder);
  os::Descriptor listener = os::listen_at(socket);  // clients wait in its backlog while the queue is opened
  const std::unique_ptr<const fs::path, void (*)(const fs::path*)> remover{
      &socket, [](const fs::path* path) { ::unlink(path->c_str()); }};
  store::Database database = store::open_queue(folder);
  fs::permissions(socket,
                  fs::perms::all & ~(fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec));
  fs::remove_all(folder / "boards");
  for (const char* name : {"boards", "logs"}) os::Folder::at(folder / name).keep();

  Listeners* listeners = nullptr;
  plan.options.dashboard_url = [&] { return listeners->dashboard_url(); };
  plan.options.has_spool = true;
  api::Frontend frontend{database, plan.options, queue::Now::read()};
  store::sqlite::prefetch_streams(folder);
  Loop loop{frontend, plan, signals, manager};
  listeners = &loop.listeners();
  listeners->add(std::move(listener));

  queue::Service& service = frontend.service();
  if (plan.policy) service.apply(*plan.policy);
  worker::GpuWatch gpus{plan.gpus};
  loop.add(gpus);
  plan.offer.in_use = gpus.in_use();
  service.open_slots(folder, plan.offer, limits::slots_of_a_server, false);
  frontend.turn(queue::Now::read());
  loop.start(service.configuration().policy_name(),
             [&] { return service.dispatcher().local_processes() >= plan.workers.size; });
  loop.run([&] { service.drain(); },
           [&] { return service.dispatcher().in_slots() == 0 || service.feeder() == nullptr; },
           [&] {
             if (loop.is_stopping()) service.stop_adopted();
             if (!gpus.take_news()) return;
             plan.offer.in_use = gpus.in_use();
             service.update_slots(plan.offer);
             frontend.turn(queue::Now::read());
             listeners->flush();
           });
  service.checkpoint();
}

// Sends a request to the leader, and retries until there is one. Returns nothing if a signal comes first.
std::optional<api::Json> ask_leader(Node& node, Loop<Node>& loop, const api::Request& request) {
  for (; loop.is_working(); loop.step(os::Clock::now() + 100ms)) {
    const auto reply = std::make_shared<std::optional<api::Reply>>();
    node.accept(request, [reply](api::Reply given) { *reply = std::move(given); });
    for (loop.step({}); !*reply && loop.is_working();) loop.step();
    const api::Reply got = reply->value_or(api::Reply{503});
    if (got.status < 503) return api::Json::parse(client::body_of({got.status, got.body}));
  }
  return std::nullopt;
}

bool is_connected(const std::string& name, const std::optional<api::Json>& listing) {
  return listing && std::ranges::any_of(listing->at("workers"), [&](const api::Json& worker) {
           return worker.at("name") == name && worker.at("seats") > 0;
         });
}

// The server's own workers lease their jobs through the database, so those jobs survive a change of leader.
// It keeps serving while they finish, since it may be the only server that can record their outcomes.
void serve_database(Plan& plan, os::Signals& signals, const os::ServiceManager& manager) {
  if (store::Database database = store::open_queue(plan.queue);
      postgres::read_leader(database).is_being_run())
    text::refuse_flag("--queue", plan.queue,
                      "`fairfeed run` is using this queue; let it finish, or name another database");
  Listeners* listeners = nullptr;
  plan.options.dashboard_url = [&] { return listeners->dashboard_url(); };
  plan.options.name = postgres::own_name();
  Node node{plan.queue, plan.options};
  Loop loop{node, plan, signals, manager};
  listeners = &loop.listeners();

  const std::string body =
      plan.policy ? client::encoded({{"name", plan.policy->name}, {"text", plan.policy->text}}) : "";
  const queue::Caller owner = node.local_caller(plan.options.owner);
  if (const auto policy =
          ask_leader(node, loop, {plan.policy ? "PUT" : "GET", "/v1/policy", {}, body, owner})) {
    loop.start(policy->at("name"), [&] {
      return is_connected(plan.offer.alias, ask_leader(node, loop, {"GET", "/v1/workers", {}, "", owner}));
    });
    loop.run([&] { loop.pool().stop(SIGTERM); }, [&] { return loop.pool().is_empty(); });
  }
  node.leave();
}

}  // namespace

void serve(Plan plan, os::Signals& signals) {
  const os::ServiceManager manager;
  store::is_url(plan.queue) ? serve_database(plan, signals, manager) : serve_folder(plan, signals, manager);
}

}  // namespace fairfeed::server

// One of the servers of a queue in PostgreSQL: wires its node to its port and to its own workers.
//
// Those are a `fairfeed work` that goes through the database, so their jobs outlast a change of leader.
#include <csignal>
#include <cstdlib>

#include "cli/flag.h"
#include "cli/queue/doors.h"
#include "cli/queue/serve.h"
#include "cli/say.h"
#include "cluster/node.h"
#include "queue/fields.h"
#include "store/queue.h"

namespace fairfeed::cli {
namespace {

using namespace std::chrono_literals;

// The URL goes by the environment, where no other account can read its password.
worker::PoolOptions own_worker(const ServePlan& plan) {
  ::setenv(queue_of_server, plan.queue.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): one thread so far
  worker::PoolOptions pool{.arguments = {"fairfeed", "work", "--jobs=" + std::to_string(plan.workers)},
                           .size = std::min<std::size_t>(plan.workers, 1),
                           .parting_signal = SIGHUP,
                           .kill_signal = SIGKILL,
                           .open_files = plan.open_files};
  for (const std::string& resource : plan.flags.has) pool.arguments.push_back("--has=" + resource);
  if (says_in_json()) pool.arguments.emplace_back("--log-format=json");
  return pool;
}

void refuse_if_being_run(const std::string& url) {
  store::Database database = store::open_queue(url);
  const store::postgres::Seat seat = store::postgres::look_at_seat(database);
  if (seat.is_held && seat.use == store::postgres::Use::run)
    refuse_flag("--queue", url,
                "`fairfeed run` is using this queue; let it finish, or name another database");
}

class OneOfSeveral {
 public:
  OneOfSeveral(ServePlan& plan, os::Signals& signals)
      : signals_(signals),
        owner_(plan.options.owner),
        pool_(own_worker(plan)),
        supervisor_(plan.supervisor),
        node_(plan.queue, plan.options_with([this] { return doors_.dashboard_url(); })),
        doors_(node_, plan) {}

  /// Of whichever server leads, once one does. Empty if this is stopped first.
  std::optional<Json> ask(const std::string& method, const std::string& path, const std::string& body) {
    for (; !stopping_.is_asked(); step(os::Clock::now() + 100ms)) {
      const auto reply = std::make_shared<std::optional<queue::Reply>>();
      node_.accept({method, path, {}, body, node_.local_caller(owner_)},
                   [reply](queue::Reply given) { *reply = std::move(given); });
      for (step({}); !*reply && !stopping_.is_asked();) step();
      const queue::Reply got = reply->value_or(queue::Reply{503});
      if (got.status < 503) return Json::parse(client::body_of({got.status, got.body}));
    }
    return std::nullopt;
  }

  // It serves on while its own workers finish, as it may be the only server that they can report to.
  void run() {
    for (bool draining = false; !stopping_.is_asked() || (!pool_.is_empty() && !stopping_.is_overdue());) {
      if (stopping_.is_asked() && !std::exchange(draining, true)) {
        supervisor_.tell("STOPPING=1");
        pool_.stop(SIGTERM);
      }
      pool_.grow();
      step(pool_.next_growth());
    }
    node_.leave();
  }

 private:
  void step(os::Clock::time_point until = os::Clock::time_point::max()) {
    std::vector<pollfd> events{{signals_.fd(), POLLIN, 0}, {node_.fd(), POLLIN, 0}};
    until = std::min({until, wake_time(node_.next_timer()), stopping_.deadline()});
    until = std::min(until, doors_.before_sleep(events));
    os::wait_for(events, until);
    doors_.after_sleep(std::span{events}.subspan(2));
    if (events[0].revents != 0) stopping_.heed(signals_, pool_);
    node_.turn(queue::Now::read());
    doors_.flush();
  }

  os::Signals& signals_;
  std::string owner_;
  worker::Pool pool_;
  const os::Supervisor& supervisor_;
  cluster::Node node_;
  Doors doors_;
  Stopping stopping_;
};

}  // namespace

void serve_database(ServePlan& plan, os::Signals& signals) {
  refuse_if_being_run(plan.queue);
  plan.options.name = store::postgres::own_name();
  OneOfSeveral server{plan, signals};
  const std::optional<Json> policy =
      plan.policy ? server.ask("PUT", "/v1/policy",
                               client::encoded({{"name", plan.policy->name}, {"text", plan.policy->text}}))
                  : server.ask("GET", "/v1/policy", "");
  if (policy) plan.announce(policy->at("name"));
  server.run();
}

}  // namespace fairfeed::cli

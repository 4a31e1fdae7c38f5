// Each public header of release 0.1. It prints program.txt, given a served queue with no workers.
#include <fairfeed/queue.h>
#include <fairfeed/scheduler.h>
#include <fairfeed/simulate.h>
#include <fairfeed/worker.h>

#include <iostream>

using namespace fairfeed;
using namespace std::chrono_literals;

namespace {

struct Job {
  int id = 0;
  std::string user;
  int cpus = 1;
  std::chrono::seconds time{1};
};

template <class... Values>
void show(const Values&... values) {
  ((std::cout << values << ' '), ...) << ";\n";
}

void show_order(const char* name, const Policy<Job>& policy) {
  Scheduler<Job> jobs{
      policy,
      {.terms = [](const Job& job) { return Terms{.cost = 1.0 * job.cpus, .estimate = job.time}; },
       .clock = [] { return Clock::time_point{}; }}};
  jobs.put(
      {{1, "ann", 3, 9s}, {2, "ann", 2, 1s}, {3, "ann"}, {4, "bob", 1, 20s}, {5, "bob", 1, 2s}, {6, "cy"}});
  std::vector<Lease<Job>> running;
  std::string ids;
  while (auto lease = jobs.next()) ids += std::to_string(running.emplace_back(std::move(*lease)).id());
  show(name, ids, jobs.size(), jobs.running(), jobs.next_token().has_value());
}

void orders_and_gates() {
  const Pool machine{{"cpus", 4}};
  const auto level_of = [](const Job& job) {
    return Partition<Job>{job.user, job.user == "cy" ? 1 : 0, fifo()};
  };
  show_order("fifo", fifo());
  show_order("ordered_by", ordered_by(&Job::time));
  show_order("partitioned", partitioned(level_of));
  for (const Charge charge : {Charge::jobs, Charge::runtime, Charge::cost, Charge::work})
    show_order(
        "fair_share",
        fair_share(&Job::user, {.shares = {{"bob", 2}}, .default_share = 1, .charge = charge, .burst = 5}));
  show_order("drf", drf(&Job::user, {.shares = {{"ann", 4}}, .default_share = 1}, fifo()));
  show_order("ranked", ranked(&Job::user, [](const KeyState& key) noexcept { return key.waiting; }));
  for (const Backfill backfill : {Backfill::off(), Backfill::bounded(1), Backfill::easy()})
    show_order("resource_managed", resource_managed(fifo(), machine, &Job::cpus, backfill));
  show_order("rate_limited", rate_limited(fifo(), Rate{.count = 2, .per = 1h, .burst = 3}));
}

void controls() {
  SharedPool licences{{"licences", 1}};
  Scheduler<Job> jobs{
      resource_managed(resource_managed(fair_share(&Job::user), Pool{{"cpus", 2}}, &Job::cpus), licences)};
  jobs.put({{1, "ann"}, {2, "ann"}, {3, "bob"}});
  try {
    jobs.put({4, "ann", 3}, {.priority = 1});
  } catch (const Refused& refused) {
    show("refused", refused.cause() == Refused::Cause::never_fits);
  }
  jobs.set_limit({}, {{"cpus", 8}});
  jobs.set_share("bob", 2);
  jobs.set_rate(Path{"bob"}, Rate{100, 1s});
  jobs.pause("bob");
  const bool moved = jobs.reprioritize(2, 5);
  show("controls", moved, jobs.explain(3).kind == Reason::Kind::paused, jobs.explain(1).ahead.value_or(0));
  jobs.resume("bob");
  Lease<Job> lease = jobs.next().value();
  licences.resize({{"licences", 3}});
  show("lease", lease.task().id, lease.resources()["cpus"], to_string(licences.available()),
       licences.capacity().size());
  for (const NodeState& node : jobs.snapshot())
    show("node", node.path.size(), node.waiting, node.running, node.held["cpus"], node.limit["cpus"],
         node.share, node.usage, node.paused);
  lease.close();
  const Job removed = jobs.remove(1).value();
  show("removed", lease.is_open(), removed.user, jobs.contains(1), jobs.empty());
}

class Unlimited final : public ResourcePool {
 public:
  [[nodiscard]] std::vector<std::string> resources() const override { return {"calls"}; }
  [[nodiscard]] double capacity(std::string_view /*resource*/) const noexcept override { return 1; }
  [[nodiscard]] double available(std::string_view /*resource*/) const noexcept override { return 1; }
  bool try_take(const Resources& /*demand*/) noexcept override { return true; }
  void give_back(const Resources& /*demand*/) noexcept override {}
  void wake() const { changed(); }
};

void threads() {
  const auto pool = std::make_shared<Unlimited>();
  ConcurrentScheduler<int> numbers{resource_managed(fifo(), pool)};
  show("numbered", numbers.put(std::vector{7, 8, 9}).size());
  pool->wake();
  const std::array leases{numbers.next(std::stop_token{}), numbers.next_for(1h), numbers.try_next()};
  numbers.drain();
  show("threads", leases[2].value().task(), numbers.next().has_value(),
       ThreadPool{2}.submit("ann", [] { return 42; }).get());
}

void simulation() {
  const std::vector<Job> jobs{{1, "ann", 1, 10s}, {2, "ann", 1, 10s}, {3, "bob", 1, 2s}};
  const Simulation result = simulate(fair_share(&Job::user), jobs,
                                     {.runtime = &Job::time,
                                      .arrival = [](const Job& job) { return job.id * 1s; },
                                      .user = &Job::user,
                                      .max_running = 1,
                                      .shares = {{"bob", 1}}});
  const UserFigures& bob = result.users.at("bob");
  show("simulation", result.jobs, result.makespan / 1s, result.utilization, result.fairness,
       result.runs[1].task, result.runs[1].start / 1s, result.skipped.size());
  show("bob", bob.finish / 1s, bob.throughput, bob.mean_wait.count(), bob.median_wait / 1s, bob.p99_wait / 1s,
       bob.max_wait / 1s, bob.mean_bounded_slowdown, bob.service.count(), bob.entitlement.count());
}

void shared_queue() {
  Queue queue{{.server = "", .queue = "shared", .token = "", .cacert = ""}};
  const Queue::Id first = queue.submit({.payload = "one",
                                        .user = "ann",
                                        .key = "k",
                                        .batch = "b",
                                        .priority = 1,
                                        .retries = 0,
                                        .timeout = 1min,
                                        .labels = {{"a", "b"}},
                                        .need = {{"gpus", 1}}});
  const std::vector<Queue::Job> more{
      {.payload = "two"},
      {.payload = "three", .after = {first}},
      {.args = {"echo"}, .folder = "/", .at = std::chrono::system_clock::now() + 1h}};
  const Queue::Id held = queue.submit(more).back();
  show("submitted", first, held, queue.cancel(held));

  const std::vector<Queue::Lease> leases =
      queue.lease({.worker = "w", .has = {{"gpus", 1}}, .max = 2, .wait = 30s, .lease = 1min});
  const Queue::Lease& lease = leases.at(0);
  show("leased", lease.id, lease.attempt, lease.user, lease.payload, lease.labels.at("a"),
       lease.devices.at("gpus").at(0), lease.timeout.count(), lease.token.empty(),
       queue.heartbeat(leases).size());
  queue.complete({&lease, 1});
  queue.fail({&leases.at(1), 1}, "no");

  const std::stop_source enough;
  queue.work(
      [&](const Queue::Lease& job) {
        show("worked", job.payload, job.stop.stop_requested());
        enough.request_stop();
      },
      enough.get_token());
  const Queue::Status failed = queue.wait(2);
  show("ended", queue.wait(3, 1min).state, failed.id, failed.state, failed.attempts, failed.reason,
       queue.log(first).size());
  try {
    queue.status(99);
  } catch (const QueueError& error) {
    show("error", error.status(), error.is_refusal(), error.index().has_value());
  }

  const Queue::Id last = queue.submit({.command = "anything", .user = "cy"});
  Worker worker{"shared"};
  const Worker::Job job = worker.take().value();
  show("taken", job.id, job.user, job.command, job.attempt, job.timeout.count());
  worker.finish(0);
  show("finished", queue.wait(last).state);
}

}  // namespace

int main() try {
  orders_and_gates();
  controls();
  threads();
  simulation();
  shared_queue();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

// What release 0.2 added to the public headers. It prints program.txt, given a served queue with no workers.
#include <fairfeed/queue.h>
#include <fairfeed/scheduler.h>

#include <iostream>

using namespace fairfeed;
using namespace std::chrono_literals;

namespace {

struct Job {
  int id = 0;
  std::string user;
};

template <class... Values>
void show(const Values&... values) {
  ((std::cout << values << ' '), ...) << ";\n";
}

std::string order_of(Scheduler<Job>& jobs) {
  std::string ids;
  while (const auto lease = jobs.next()) ids += std::to_string(lease->id());
  return ids;
}

void balanced_order() {
  FairShareOptions options = FairShareOptions::balanced();
  show("balanced", options.half_life / 24h, options.size_weight, options.aging / 1h, options.learn_runtimes);
  Scheduler<Job> jobs{balanced(&Job::user), {.clock = [] { return Clock::time_point{}; }}};
  jobs.put({1, "ann"}, {.estimate = 1h, .kind = 7});
  jobs.put({2, "ann"}, {.estimate = 1s});
  show("small first", order_of(jobs));
}

void overload() {
  Clock::time_point now;
  std::string dropped;
  bool was_woken = false;
  Scheduler<Job> jobs{
      bounded(fair_share(&Job::user, {.charge = Charge::cost}), 3),
      {.clock = [&] { return now; },
       .on_drop = [&](Job&& job,
                      Drop why) { dropped += (why == Drop::shed ? "s" : "e") + std::to_string(job.id); },
       .wake = [&] { was_woken = true; },
       .counters = true}};
  jobs.put({1, "ann"}, {.deadline = now + 1s});
  jobs.put({{2, "ann"}, {3, "ann"}});
  const PutResult<int> refused = jobs.try_put({4, "ann"});
  const PutResult<int> taken = jobs.try_put({5, "bob"});
  show("bounded", refused.cause == Refused::Cause::full, static_cast<bool>(refused), taken.id.value(),
       was_woken);
  now = jobs.next_token().value() + 1s;
  jobs.drop_expired();

  Lease<Job> lease = jobs.next().value();
  lease.charge(4);
  const double so_far = lease.cost();
  lease.settle(9);
  const Counters ann = jobs.counters("ann");
  show("counters", dropped, so_far, ann.waiting, ann.running, ann.started, ann.refused, ann.shed, ann.expired,
       ann.cost, ann.total_wait / 1s, ann.longest_wait / 1s, ann.recent_wait > 0s);
  show("removed", jobs.remove_all("bob").size());
}

void controls() {
  Scheduler<Job> jobs{partitioned(&Job::user), {.clock = [] { return Clock::time_point{}; }}};
  jobs.put(std::vector<Job>{{1, "ann"}, {2, "ann"}, {3, "bob"}}, {.cost = 10});
  jobs.set_policy(resource_managed(fair_share(&Job::user), Pool{{"cpus", 1}}), RunningTasks::route);
  jobs.set_share("bob", 2);
  jobs.set_limit({}, {{"cpus", 2}});
  jobs.set_rate("ann", Rate{.count = 5, .per = 1h, .counts_cost = true});
  const std::string limited = order_of(jobs);
  jobs.unset_share("bob");
  jobs.unset_limit({});
  jobs.unset_rate("ann");
  show("controls", limited, order_of(jobs));
}

void thread_pool() {
  ThreadPool pool{1};
  pool.pause();
  Submission<int> one = pool.submit_cancellable("ann", [] { return 1; });
  pool.submit("bob", [] {});
  pool.set_policy(fifo());
  const bool cancelled = pool.cancel(one.id);
  try {
    one.future.get();
  } catch (const Dropped& dropped) {
    show("pool", cancelled, dropped.why() == Drop::cancelled, pool.cancel_all({}), keep_labels<int>);
  }
}

void shared_queue() {
  Queue queue{{.queue = "shared"}};
  queue.carry_environment();
  const Queue::Id first = queue.submit({.payload = "one",
                                        .batch = "b",
                                        .preemptible = true,
                                        .grace = 5s,
                                        .handler = "h",
                                        .unique_key = "u",
                                        .debounce = 1ms,
                                        .sequence = "s",
                                        .backoff = 1s,
                                        .max_backoff = 1min,
                                        .jitter = 0.5});
  const Queue::Id later = queue.submit({.command = "true",
                                        .after_any = {first},
                                        .after_batch = {"b"},
                                        .env = {{"A", "b"}},
                                        .output = "/dev/null",
                                        .on_end = "true"});
  const Queue::Id last =
      queue.submit({.payload = "two", .batch = "c", .after_any_batch = {"b"}, .max_running = 1});
  show("submitted", first, queue.status(later).state, queue.status(last).state);
  const std::vector<Queue::Lease> leases = queue.lease({.handlers = {"h"}});
  queue.complete(leases, std::vector<std::string>{"42"});
  show("result", leases.at(0).handler, queue.result(first));
}

}  // namespace

int main() try {
  balanced_order();
  overload();
  controls();
  thread_pool();
  shared_queue();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

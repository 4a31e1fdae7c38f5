// The library, beside the scheduler that one would write by hand.
#include <malloc.h>

#include <algorithm>
#include <deque>
#include <memory>
#include <queue>
#include <random>
#include <stdexcept>
#include <unordered_map>
#include <unordered_set>

#include <fmt/core.h>

#include "fairfeed/scheduler.h"
#include "goals.h"
#include "harness.h"
#include "text/numbers.h"

namespace fairfeed::bench {
namespace {

constexpr int rounds = 7;
constexpr std::size_t steps = 400'000;
constexpr std::size_t queued_each = 4;
constexpr int crowd = 100'000;

struct Task {
  std::uint64_t id;
  std::string user;
  int cpus = 1;
};

using Shares = std::map<std::string, double>;

/// Stride scheduling: a heap of users by usage, a deque for each, and a set that refuses a repeated id.
class StrideHeap {
 public:
  explicit StrideHeap(const Shares& shares) {
    for (const auto& [user, share] : shares) streams_[user].stride = 1 / share;
  }

  void put(Task task) {
    if (!ids_.insert(task.id).second) throw std::invalid_argument("duplicate id");
    Stream& stream = streams_[task.user];
    if (stream.tasks.empty()) ready_.emplace(stream.usage = std::max(stream.usage, floor_), &stream);
    stream.tasks.push_back(std::move(task));
  }

  template <class Use>
  void run_next(Use use) {
    Stream& stream = *ready_.top().second;
    ready_.pop();
    Task task = std::move(stream.tasks.front());
    stream.tasks.pop_front();
    floor_ = stream.usage;
    stream.usage += stream.stride;
    if (!stream.tasks.empty()) ready_.emplace(stream.usage, &stream);
    use(task);
    ids_.erase(task.id);
  }

 private:
  struct Stream {
    double stride = 1;
    double usage = 0;
    std::deque<Task> tasks;
  };
  using Entry = std::pair<double, Stream*>;
  struct Later {
    bool operator()(const Entry& a, const Entry& b) const { return a.first > b.first; }
  };

  std::unordered_map<std::string, Stream> streams_;
  std::priority_queue<Entry, std::vector<Entry>, Later> ready_;
  std::unordered_set<std::uint64_t> ids_;
  double floor_ = 0;
};

struct Library : Scheduler<Task> {
  using Scheduler::Scheduler;

  template <class Use>
  void run_next(Use use) {
    use(next().value().task());
  }

  std::vector<Lease<Task>> kept;
};

std::string user_number(int number) { return "user" + std::to_string(number); }

// Each user has a few tasks queued, and puts another as each is run.
template <class Queue>
Contender timed(std::string name, std::shared_ptr<Queue> queue, int users) {
  auto id = std::make_shared<std::uint64_t>(10 * crowd);
  queue->put({++*id, user_number(0)});
  queue->run_next([](Task&) {});  // so that a policy that learns run times has one to go by
  for (std::size_t i = 0; i < queued_each; ++i) {
    for (int user = 0; user < users; ++user) queue->put({++*id, user_number(user)});
  }
  return {std::move(name), [queue, id] {
            return steps / seconds_of([&] {
                     for (std::size_t step = 0; step < steps; ++step) {
                       std::string user;
                       queue->run_next([&](Task& task) { user = std::move(task.user); });
                       queue->put({++*id, std::move(user)});
                     }
                   });
          }};
}

std::shared_ptr<Library> library(const Policy<Task>& policy) { return std::make_shared<Library>(policy); }

void compare_orders(int users) {
  heading(fmt::format("put + next + close, {} users", text::format_count(users)));
  Shares unequal;
  std::mt19937 random{1};
  for (int user = 0; user < users; ++user)
    unequal[user_number(user)] = static_cast<double>(1 + random() % 100);
  const auto rates =
      compare({timed("stride heap", std::make_shared<StrideHeap>(Shares{}), users),
               timed("partitioned", library(partitioned(&Task::user)), users),
               timed("fair_share", library(fair_share(&Task::user)), users),
               timed("stride heap, shares of 1 to 100", std::make_shared<StrideHeap>(unequal), users),
               timed("fair_share, shares of 1 to 100", library(fair_share(&Task::user, {unequal})), users),
               timed("fair_share by work", library(fair_share(&Task::user, {.charge = Charge::work})), users),
               timed("balanced", library(balanced(&Task::user)), users)},
              rounds, Unit::nanoseconds);
  at_most("partitioned / heap", rates[0] / rates[1], 1);
  at_most("balanced / fair_share", rates[2] / rates[6], 3);
  at_most("balanced / fair_share by work", rates[5] / rates[6], 3);
  const std::string work = "library, " + text::format_count(users, "user");
  add_goal({work, rates[2], {}, Rival{"heap", rates[0], 1 / 1.2}});
  add_goal({work + ", shares of 1 to 100", rates[4], {}, Rival{"heap", rates[3], 1 / 1.2}});
}

// Ten users' tasks run past a crowd of others', which `obstruct` puts in the way.
void bench_obstacle(const std::string& what, const Policy<Task>& policy,
                    const std::function<void(Library&, int)>& obstruct) {
  heading("put + next + close by 10 users, past " + what);
  const auto behind = [&](int count) {
    auto queue = library(policy);
    obstruct(*queue, count);
    return timed(text::format_count(count), queue, 10);
  };
  const auto rates = compare({behind(1), behind(crowd)}, rounds, Unit::nanoseconds);
  at_most("100,000 / 1", rates[0] / rates[1], 2);
}

void bench_obstacles() {
  const auto users = fair_share(&Task::user, resource_managed(fifo(), Pool{{"cpus", 1}}));
  bench_obstacle("users who are at their limits", users, [](Library& queue, int count) {
    for (int i = 0; i < 2 * count; ++i)
      queue.put({static_cast<std::uint64_t>(i), "blocked" + std::to_string(i / 2)});
    while (auto lease = queue.next()) queue.kept.push_back(std::move(*lease));
  });

  // One task holds half of the machine for good, and the wide ones may be passed for ever.
  constexpr int half = 2 * crowd;
  const auto machine = [](const auto& order) {
    const Backfill endless = Backfill::bounded(std::numeric_limits<std::int64_t>::max());
    return resource_managed(order, Pool{{"cpus", 2 * half}}, &Task::cpus, endless);
  };
  const auto wide = [](bool unlike) {
    return [unlike](Library& queue, int count) {
      queue.put({0, "holder", half});
      queue.kept.push_back(queue.next().value());
      for (int i = 1; i <= count; ++i) {
        queue.put({static_cast<std::uint64_t>(i), "wide" + std::to_string(i), half + (unlike ? i : 1)});
      }
    };
  };
  bench_obstacle("wide tasks in a fifo", machine(fifo()), wide(false));
  bench_obstacle("wide tasks in a fifo, no two of one width", machine(fifo()), wide(true));
  bench_obstacle("wide tasks under fair_share, each of another user", machine(fair_share(&Task::user)),
                 wide(false));
}

void bench_footprint() {
  heading("Memory of a million tasks queued by 1,000 users");
  constexpr int tasks = 1'000'000;
  const auto in_use = [] { return ::mallinfo2().uordblks + ::mallinfo2().hblkhd; };
  const std::size_t before = in_use();
  Scheduler<Task> queue{fair_share(&Task::user)};
  for (int i = 0; i < tasks; ++i) queue.put({static_cast<std::uint64_t>(i), user_number(i % 1'000)});
  at_most("bytes for each, beyond the task", static_cast<double>(in_use() - before) / tasks - sizeof(Task),
          100);
}

}  // namespace

void bench_orders() {
  for (const int users : {10, 1'000, crowd}) compare_orders(users);
}

void bench_library() {
  bench_obstacles();
  bench_footprint();
}

}  // namespace fairfeed::bench

// Random trees and random operations, on the scheduler and on the model side by side.
#include "support/model.h"

#include <algorithm>
#include <numeric>
#include <random>

#include <gtest/gtest.h>

#include "fairfeed/scheduler.h"

// NOLINTBEGIN(misc-no-recursion)
namespace fairfeed::model {
namespace {

using std::chrono::seconds;

Resources named(Amounts amounts) { return {{"cpus", amounts[0]}, {"gpus", amounts[1]}}; }

Path path_from(const std::string& letters) {
  Path path;
  for (const char letter : letters) path.emplace_back(1, letter);
  return path;
}

class Trial {
 public:
  explicit Trial(unsigned seed, bool only_bounded = false)
      : random_(seed),
        only_bounded_(only_bounded),
        pools_{some_pool(), some_pool()},
        shared_{SharedPool{named(pools_[0].capacity)}, SharedPool{named(pools_[1].capacity)}},
        plan_(some_plan(below(4))),
        model_(plan_, pools_),
        scheduler_(policy_of(plan_, 0), {.clock = [this] { return now_; }}) {}

  void step() {
    const int event = below(100);
    if (event < 30) {
      put(some_task());
    } else if (event < 62) {
      next();
    } else if (event < 82) {
      if (!running_.empty()) finish(any_of(running_));
    } else if (event < 88) {
      advance(1 + below(3));
    } else if (event < 94) {
      if (!waiting_.empty()) change(any_of(waiting_));
    } else {
      control();
    }
    std::map<std::string, std::pair<std::size_t, std::size_t>> counts;
    for (const NodeState& node : scheduler_.snapshot()) {
      counts[std::accumulate(node.path.begin(), node.path.end(), std::string{})] = {node.waiting,
                                                                                    node.running};
    }
    ASSERT_EQ(counts, model_.counts());
  }

  // Wide tasks that are short and narrow ones that are long: more least shapes than a summary keeps.
  void crowd() {
    for (int i = 0; i < 60; ++i) {
      Task task = some_task();
      task.demand = {below(5), below(3)};
      task.estimate = 7 - task.demand[0] - task.demand[1];
      put(task);
    }
  }

  // With nothing paused and every pool large enough, each task must come out.
  void drain() {
    for (const auto& [path, plan] : paths()) {
      set_paused(path, false);
      if (plan->limit) set_limit(path, {9, 3});
    }
    resize_shared(0, {9, 3});
    resize_shared(1, {9, 3});
    for (int idle = 0; !waiting_.empty() && !testing::Test::HasFailure();) {
      if (next()) continue;
      running_.empty() ? advance(1) : finish(any_of(running_));
      ASSERT_LT(++idle, 10'000) << "it is stuck";
    }
    running_.clear();
    for (const SharedPool& pool : shared_) EXPECT_EQ(pool.available(), pool.capacity());
    for (const NodeState& node : scheduler_.snapshot()) EXPECT_EQ(node.held, Resources{});
  }

  // Every key keeps getting small tasks, so the pools are never empty of their own accord.
  void expect_none_starves() {
    std::vector<Task> first(12);
    for (Task& task : first) put(task = some_task());
    const auto any_waits = [&] {
      return std::ranges::any_of(first, [&](auto& task) { return waiting_.contains(task.id); });
    };
    for (int round = 0; any_waits() && !testing::Test::HasFailure(); ++round) {
      ASSERT_LT(round, 3'000) << "a task starves";
      for (Task small = some_task(); waiting_.size() < 20; small = some_task()) {
        small.demand = below(4) == 0 ? Amounts{0, 1} : Amounts{1, 0};
        put(small);
      }
      if (next()) continue;
      advance(1);
      if (!running_.empty()) finish(running_.begin()->first);
    }
  }

 private:
  int below(int bound) { return static_cast<int>(random_() % static_cast<unsigned>(bound)); }

  template <class Map>
  int any_of(const Map& map) {
    return std::next(map.begin(), below(static_cast<int>(map.size())))->first;
  }

  Pool some_pool() {
    const std::array kinds{Backfill::bounded(below(4)), Backfill::bounded(9, 1.5), Backfill::off(),
                           Backfill::easy()};
    return {{2 + below(8), 1 + below(3)}, kinds.at(static_cast<std::size_t>(below(only_bounded_ ? 2 : 4)))};
  }

  // Levels, sort keys and priorities starve by design, so a trial of starvation has none.
  Plan some_plan(int depth) {
    Plan plan{.order = static_cast<Order>(depth == 0 ? below(only_bounded_ ? 1 : 2)
                                                     : 2 + below(only_bounded_ ? 2 : 4))};
    for (std::size_t key = 0; depth > 0 && key < 3; ++key) {
      plan.children.push_back(some_plan(below(4) == 0 ? 0 : depth - 1));
      if (plan.order == Order::partitioned && !only_bounded_) plan.levels.at(key) = below(3) / 2;
    }
    if (plan.order == Order::fair_share || plan.order == Order::drf)
      plan.sharing.shares = {{"a", 1 + below(5)}};
    plan.sharing.charge = below(2) == 0 ? Charge::jobs : Charge::cost;
    plan.sharing.burst = below(4);
    if (below(3) == 0) plan.limit = some_pool();
    if (below(8) == 0) plan.shared = below(2);
    if (below(8) == 0) plan.token_every = 1 + below(3);
    plan.tokens = 1 + below(3);
    return plan;
  }

  Task some_task() {
    Task task{.id = ++tasks_, .demand = {below(3) == 0 ? below(10) : 1, below(3) == 0 ? below(4) : 0}};
    for (int depth = 0; depth < 3; ++depth) task.keys += static_cast<char>('a' + below(3));
    task.sort = below(5) - 2;
    task.priority = only_bounded_ ? 0 : below(5) / 3;
    task.cost = 1 + below(3);
    task.estimate = below(6);
    return task;
  }

  Policy<Task> order_of(const Plan& plan, std::size_t depth) {
    std::vector<Policy<Task>> children;
    children.reserve(plan.children.size());
    for (const Plan& child : plan.children) children.push_back(policy_of(child, depth + 1));
    const auto key = [=, levels = plan.levels](const Task& task) {
      const auto index = static_cast<std::size_t>(task.keys.at(depth) - 'a');
      return Partition<Task>{task.keys.substr(depth, 1), levels.at(index), children.at(index)};
    };
    switch (plan.order) {
      case Order::fifo: return fifo();
      case Order::ordered_by: return ordered_by(&Task::sort);
      case Order::partitioned: return partitioned(key);
      case Order::fair_share: return fair_share(key, plan.sharing);
      case Order::drf: return drf(key, {plan.sharing.shares});
      case Order::least_started: break;
    }
    return ranked(key, [](const KeyState& state) noexcept { return static_cast<double>(state.started); });
  }

  Policy<Task> policy_of(const Plan& plan, std::size_t depth) {
    const auto demand = [](const Task& task) { return named(task.demand); };
    Policy<Task> policy = order_of(plan, depth);
    if (plan.limit)
      policy =
          resource_managed(policy, fairfeed::Pool{named(plan.limit->capacity)}, demand, plan.limit->backfill);
    if (plan.shared)
      policy = resource_managed(policy, shared_.at(*plan.shared), demand, pools_.at(*plan.shared).backfill);
    if (plan.token_every > 0) policy = rate_limited(policy, {1, seconds{plan.token_every}, plan.tokens});
    return policy;
  }

  [[nodiscard]] std::vector<std::pair<std::string, const Plan*>> paths() const {
    std::vector<std::pair<std::string, const Plan*>> all{{"", &plan_}};
    for (std::size_t i = 0; i < all.size(); ++i) {
      char key = 'a';
      for (const Plan& child : all[i].second->children) all.emplace_back(all[i].first + key++, &child);
    }
    return all;
  }

  void put(const Task& task) {
    const Terms terms{task.priority, 1.0 * task.cost, seconds{task.estimate}};
    if (model_.put(task)) {
      scheduler_.put(task, terms);
      waiting_[task.id] = task;
    } else {
      EXPECT_THROW(scheduler_.put(task, terms), Refused);
    }
  }

  bool next() {
    const int asked = waiting_.empty() ? 0 : any_of(waiting_);
    const Explanation<int> why = scheduler_.explain(asked);
    const std::optional<int> expected = model_.next();
    std::optional<Lease<Task>> lease = scheduler_.next();
    EXPECT_EQ(lease ? std::optional{lease->id()} : std::nullopt, expected);
    EXPECT_EQ(why.kind == Reason::Kind::next, asked == expected);
    EXPECT_TRUE(why.kind != Reason::Kind::behind || why.ahead == expected) << why.text;
    if (!lease || lease->id() != expected) return false;
    EXPECT_EQ(waiting_.erase(lease->id()), 1) << "it was given twice, or after it was removed";
    EXPECT_TRUE(model_.is_within_limits(lease->id()));
    running_.emplace(*expected, std::move(*lease));
    return true;
  }

  void finish(int id) {
    running_.erase(id);
    model_.finish(id);
  }

  void advance(int by) {
    now_ += seconds{by};
    model_.advance(by);
    static_cast<void>(scheduler_.snapshot());  // which reads the clock
  }

  void change(int id) {
    if (const int priority = below(4) - 1; priority < 2) {
      EXPECT_TRUE(scheduler_.reprioritize(id, priority));
      model_.reprioritize(id, priority);
    } else {
      EXPECT_EQ(scheduler_.remove(id).value().id, id);
      model_.remove(id);
      waiting_.erase(id);
    }
  }

  void control() {
    const auto all = paths();
    const auto& [path, plan] = all.at(static_cast<std::size_t>(below(static_cast<int>(all.size()))));
    const int kind = below(4);
    if (kind == 0 && (plan->order == Order::fair_share || plan->order == Order::drf)) {
      const double share = 1 + below(7);
      scheduler_.set_share(path_from(path + 'b'), share);
      model_.set_share(path + 'b', share);
    } else if (kind == 1 && plan->limit) {
      set_limit(path, some_pool().capacity);
    } else if (kind == 2) {
      resize_shared(static_cast<std::size_t>(below(2)), some_pool().capacity);
    } else {
      set_paused(path, below(path.empty() ? 9 : 3) == 0);
    }
  }

  void set_paused(const std::string& path, bool paused) {
    paused ? scheduler_.pause(path_from(path)) : scheduler_.resume(path_from(path));
    model_.set_paused(path, paused);
  }

  void set_limit(const std::string& path, Amounts capacity) {
    scheduler_.set_limit(path_from(path), named(capacity));
    model_.set_limit(path, capacity);
  }

  // A scheduler sees the new size at its next pick.
  void resize_shared(std::size_t pool, Amounts capacity) {
    shared_.at(pool).resize(named(capacity));
    model_.resize_shared(pool, capacity);
    next();
  }

  std::mt19937 random_;
  bool only_bounded_;
  std::vector<Pool> pools_;
  std::vector<SharedPool> shared_;
  Plan plan_;
  Model model_;
  Clock::time_point now_;
  Scheduler<Task> scheduler_;
  std::map<int, Task> waiting_;
  std::map<int, Lease<Task>> running_;
  int tasks_ = 0;
};

// FAIRFEED_SEEDS=10000 tries more.
unsigned seeds(unsigned usual) {
  const char* asked = std::getenv("FAIRFEED_SEEDS");  // NOLINT(concurrency-mt-unsafe): there is one thread
  return asked == nullptr ? usual : static_cast<unsigned>(std::stoul(asked));
}

TEST(AgainstTheModel, EveryPickAgreesAndNothingIsLost) {
  for (unsigned seed = 0; seed < seeds(300) && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Trial trial{seed};
    if (seed % 4 == 0) trial.crowd();
    for (int step = 0; step < 250 && !HasFailure(); ++step) trial.step();
    if (!HasFailure()) trial.drain();
  }
}

TEST(AgainstTheModel, UnderBoundedBackfillEveryTaskStartsThoughSmallOnesNeverStopComing) {
  for (unsigned seed = 0; seed < seeds(200) && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Trial{seed, true}.expect_none_starves();
  }
}

}  // namespace
}  // namespace fairfeed::model
// NOLINTEND(misc-no-recursion)

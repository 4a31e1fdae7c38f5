// Tasks, ids and leases.
#include <memory>
#include <numeric>

#include "jobs.h"

namespace fairfeed::test {
namespace {

struct Named {
  std::string id;
  std::string user = "ann";
};

template <class Task>
std::string ids_from(Scheduler<Task>& scheduler) {
  std::string ids;
  while (const auto lease = scheduler.next()) ids += lease->id();
  return ids;
}

TEST(Scheduler, ARemovedTaskNeverRunsEvenIfItWasNextForResources) {
  Scheduler<Named> tasks{resource_managed(fifo(), Pool{{"connections", 1}})};
  tasks.put(std::vector<Named>{{"a"}, {"b"}, {"c"}});
  auto first = tasks.next();
  EXPECT_FALSE(tasks.next());
  EXPECT_TRUE(tasks.contains("b"));
  EXPECT_EQ(tasks.size(), 2);
  EXPECT_EQ(tasks.remove("b").value().id, "b");
  EXPECT_FALSE(tasks.contains("b") || tasks.remove("b") || tasks.remove("a"));
  first.reset();
  EXPECT_EQ(ids_from(tasks), "c");
}

TEST(Scheduler, AnIdThatIsQueuedOrRunningIsRefusedInAnyPartition) {
  Scheduler<Named> tasks{partitioned(&Named::user)};
  tasks.put({"a"});
  const auto again = [&] { tasks.put({"a", "bob"}); };
  EXPECT_THAT(again, throws_with("a task with the id \"a\" is queued or running"));
  auto lease = tasks.next();
  const Named taken = std::move(lease.value().task());
  EXPECT_THAT(again,
              testing::Throws<Refused>(testing::Property(&Refused::cause, Refused::Cause::duplicate_id)));
  lease->close();
  again();
  EXPECT_EQ(ids_from(tasks), taken.id);
}

TEST(Scheduler, MoveOnlyTasksWorkAndAreNotConsumedByARefusal) {
  Scheduler<std::unique_ptr<Named>> tasks{partitioned(&Named::user)};
  tasks.put(std::make_unique<Named>(Named{"a"}));
  std::vector<std::unique_ptr<Named>> batch;
  for (const char* id : {"b", "c", "b"}) batch.push_back(std::make_unique<Named>(Named{id}));
  EXPECT_THROW(tasks.put(std::move(batch)), Refused);
  EXPECT_EQ(tasks.size(), 1);
  EXPECT_THAT(batch, testing::Each(testing::NotNull()));  // NOLINT(bugprone-use-after-move)
  batch.pop_back();
  tasks.put(std::move(batch));
  EXPECT_EQ(tasks.remove("b").value()->id, "b");
  EXPECT_EQ(ids_from(tasks), "ac");
}

TEST(Scheduler, AnIdThatIsAViewOutlastsItsTask) {
  struct Viewed {
    [[nodiscard]] std::string_view id() const { return name; }
    std::string name;
  };
  const std::string name(99, 'x');
  Scheduler<std::unique_ptr<Viewed>> tasks;
  EXPECT_THAT([&] { tasks.put(nullptr); }, throws_with("the task is null"));
  tasks.put(std::make_unique<Viewed>(Viewed{name}));
  auto lease = tasks.next();
  lease.value().task().reset();
  EXPECT_THROW(tasks.put(std::make_unique<Viewed>(Viewed{name})), Refused);
  lease->close();
  tasks.put(std::make_unique<Viewed>(Viewed{"other"}));
  EXPECT_EQ(tasks.next().value().id(), "other");
  EXPECT_EQ(lease->id(), name);
}

template <class Task, class Argument>
constexpr bool can_put = requires(Scheduler<Task> tasks, Argument argument) {
  tasks.put(argument);
};
static_assert(can_put<std::string, std::vector<const char*>> && !can_put<Named, std::string>);

TEST(Scheduler, ABracedListIsOfTasks) {
  Scheduler<std::string> tasks;
  EXPECT_EQ(tasks.put({"ann", "bob"}).size(), 2);
  tasks.put("cy", {.priority = 1});
  EXPECT_EQ(tasks.next().value().task(), "cy");
}

TEST(Scheduler, TasksWithNoIdAreNumbered) {
  Scheduler<int> tasks;
  const std::uint64_t seven = tasks.put(7);
  const std::vector<std::uint64_t> more = tasks.put(std::array{8, 9});
  EXPECT_EQ(tasks.remove(more.at(0)), 8);
  EXPECT_EQ(tasks.next().value().id(), seven);
  EXPECT_EQ(tasks.next().value().task(), 9);
  EXPECT_TRUE(tasks.empty());
}

TEST(Scheduler, ATaskMayBeLargeAndOveraligned) {
  struct alignas(256) Large {
    std::array<char, 100'000> bytes;
  };
  Scheduler<Large> tasks;
  for (const char mark : {'a', 'b'}) tasks.put(Large{{mark}});
  for (const char mark : {'a', 'b'}) {
    const auto lease = tasks.next();
    EXPECT_EQ(lease.value().task().bytes[0], mark);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(&lease->task()) % 256, 0);
  }
}

TEST(Scheduler, KeysMayBeNumbersEnumsOrTemporaryStrings) {
  enum class Size : std::uint8_t { small, large };
  Scheduler<int> tasks{
      partitioned([](int n) { return n % 2; },
                  partitioned([](int n) { return n > 9 ? Size::large : Size::small; },
                              partitioned([](int n) { return std::string(30, 'x') + std::to_string(n); })))};
  tasks.put(11);
  EXPECT_EQ(tasks.snapshot().back().path, (Path{"1", "1", std::string(30, 'x') + "11"}));
  tasks.pause({1, Size::large});
  EXPECT_FALSE(tasks.next());
}

TEST(Scheduler, ANewPriorityKeepsTheTasksAge) {
  Scheduler<Named> tasks{
      fifo(), {.terms = [](const Named& task) { return Terms{.priority = task.id == "c" ? 1 : 0}; }}};
  tasks.put(std::vector<Named>{{"a"}, {"b"}, {"c"}, {"d"}});
  EXPECT_TRUE(tasks.reprioritize("b", 1));
  EXPECT_TRUE(tasks.reprioritize("a", std::numeric_limits<std::int64_t>::min()));
  EXPECT_FALSE(tasks.reprioritize("z", 1));
  EXPECT_EQ(ids_from(tasks), "bcda");
}

TEST(Lease, ClosingFreesEveryLevelExactlyOnce) {
  const SharedPool licences{{"licences", 2}};
  const auto user = resource_managed(resource_managed(fifo(), licences), Pool{{"cpus", 4}});
  Jobs jobs{resource_managed(partitioned(&Job::user, user), Pool{{"cpus", 8}, {"gpus", 2}}, &Job::demand)};
  jobs.add(2, {"A", 2, 1});
  jobs.start();
  const Resources one{{"cpus", 2}, {"gpus", 1}, {"licences", 1}};
  EXPECT_EQ(jobs.leases[0].resources(), one);

  jobs.leases[0].close();
  jobs.leases[0].close();
  EXPECT_EQ(jobs.leases[0].resources(), Resources{});
  EXPECT_EQ(jobs.leases[0].task().user, "A");
  jobs.leases.erase(jobs.leases.begin());
  EXPECT_EQ(jobs.at({}).held, one);
  EXPECT_EQ(jobs.at("A").held, one);
  EXPECT_EQ(licences.available()["licences"], 1);
}

TEST(Lease, ItMayOutliveItsSchedulerOrBelongToAQueuedTask) {
  struct Holder {
    std::shared_ptr<void> held;
  };
  const SharedPool pool{{"connections", 2}};
  auto tasks = std::make_unique<Scheduler<Holder>>(resource_managed(fifo(), pool));
  tasks->put(std::vector<Holder>{{std::make_shared<int>(1)}, {}});
  const auto outside = tasks->next();
  tasks->put({std::make_shared<Lease<Holder>>(tasks->next().value())});
  EXPECT_EQ(pool.available()["connections"], 0);
  tasks.reset();
  EXPECT_EQ(pool.available()["connections"], 1);
  EXPECT_EQ(outside.value().resources()["connections"], 1);
  EXPECT_NE(outside->task().held, nullptr);
}

// Throws at the call that it is told to.
struct Fuse {
  void burn() {
    if (left-- == 0) throw std::runtime_error("burnt");
  }
  int left = -1;
};

struct Fragile {
  Fragile(int number, Fuse& its_fuse) : value(number), fuse(&its_fuse) {}
  Fragile(const Fragile& other) : value(other.read()), fuse(other.fuse) {}
  [[nodiscard]] int id() const { return read(); }
  [[nodiscard]] int read() const {
    fuse->burn();
    return value;
  }

  int value;
  Fuse* fuse;
};

// Makes each call with the fuse at every length until it gets through, and returns the order of the tasks.
std::vector<int> order_despite(Fuse& fuse, bool burning) {
  const auto key = [](const Fragile& task) { return task.read() % 3; };
  const auto leaf = resource_managed(ordered_by(&Fragile::read), Pool{{"slots", 2}}, key);
  Scheduler<Fragile> tasks{fair_share(key, partitioned(&Fragile::read, rate_limited(leaf, {99}))),
                           {.terms = [](const Fragile& task) { return Terms{.priority = task.read() % 2}; },
                            .clock = [&] { return fuse.burn(), Clock::time_point{}; }}};
  const auto state = [&] {
    fuse.left = -1;
    std::vector<std::tuple<Path, std::size_t, std::size_t, double>> nodes;
    for (const NodeState& node : tasks.snapshot())
      nodes.emplace_back(node.path, node.waiting, node.running, node.usage);
    return nodes;
  };
  const auto insist = [&](auto call) {
    const auto before = state();
    for (int length = burning ? 0 : -1;; ++length) {
      fuse.left = length;
      try {
        return call();
      } catch (const std::runtime_error&) {
        EXPECT_EQ(state(), before);
      }
    }
  };

  std::vector<int> order;
  for (int n = 0; n < 30; n += 3) {
    const std::array batch{Fragile{n + 1, fuse}, Fragile{n + 2, fuse}};
    insist([&] { tasks.put(Fragile{n, fuse}); });
    insist([&] { tasks.put(batch); });
    insist([&] { tasks.remove(n - 2); });
    insist([&] { order.push_back(tasks.next().value().task().value); });
  }
  return order;
}

TEST(Scheduler, ACallbackThatThrowsLeavesItAsItWas) {
  Fuse fuse;
  EXPECT_EQ(order_despite(fuse, true), order_despite(fuse, false));
}

}  // namespace
}  // namespace fairfeed::test

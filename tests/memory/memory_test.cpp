// What a scheduler allocates, counted by this program's own operator new.
#include <malloc.h>

#include <cstdlib>
#include <new>

#include <gtest/gtest.h>

#include "fairfeed/scheduler.h"
#include "support/scale.h"

namespace {

std::size_t allocations = 0;
std::size_t bytes_in_use = 0;

void* counted(void* memory) {
  if (memory == nullptr) throw std::bad_alloc{};
  ++allocations;
  bytes_in_use += ::malloc_usable_size(memory);
  return memory;
}

[[gnu::noinline]] void release(void* memory) {
  bytes_in_use -= ::malloc_usable_size(memory);
  std::free(memory);
}

}  // namespace

void* operator new(std::size_t size) { return counted(std::malloc(size)); }
void* operator new(std::size_t size, const std::nothrow_t&) noexcept { return counted(std::malloc(size)); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return counted(::memalign(static_cast<std::size_t>(alignment), size));
}
void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, std::size_t) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { release(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { release(memory); }

namespace fairfeed {
namespace {

struct Task {
  std::uint64_t id;
  std::string_view user;
  int cpus = 1;
};

std::vector<Policy<Task>> policies() {
  const auto user = rate_limited(resource_managed(fifo(), Pool{{"cpus", 4}}, Backfill::easy()), {1e6});
  return {partitioned(&Task::user), fair_share(&Task::user),
          resource_managed(fair_share(&Task::user, {.charge = Charge::runtime}, user),
                           SharedPool{{"cpus", 8}}, &Task::cpus),
          drf(&Task::cpus, partitioned(&Task::user, ordered_by(&Task::id)))};
}

Scheduler<Task> on_a_ticking_clock(const Policy<Task>& policy) {
  return Scheduler<Task>{policy, {.clock = [now = Clock::time_point{}]() mutable {
                           return now += std::chrono::microseconds{1};
                         }}};
}

// Each key gets one task; `at_once` of them are queued together.
void come_and_go(Scheduler<Task>& tasks, std::uint64_t first, std::uint64_t count, std::uint64_t at_once) {
  for (std::uint64_t id = first; id < first + count;) {
    for (std::uint64_t i = 0; i < at_once; ++i, ++id) tasks.put({id, std::to_string(id)});
    while (!tasks.empty()) static_cast<void>(tasks.next());
  }
}

TEST(Memory, AfterTenMillionKeysItIsWhereItStarted) {
  Scheduler<Task> tasks{fair_share(&Task::user)};
  come_and_go(tasks, 0, 10'000, 100);
  const std::size_t before = bytes_in_use;
  come_and_go(tasks, 10'000, test::scaled(10'000'000), 100);
  EXPECT_LE(bytes_in_use, before);
}

TEST(Memory, AfterACrowdAllButTheCachesGoesBack) {
  for (const Policy<Task>& policy : policies()) {
    Scheduler<Task> tasks = on_a_ticking_clock(policy);
    const std::size_t before = bytes_in_use;
    come_and_go(tasks, 0, 50'000, 50'000);
    come_and_go(tasks, 50'000, 10'000, 1);
    EXPECT_LT(bytes_in_use, before + 1'500'000);
  }
}

TEST(Memory, NeitherRefusalsNorACrowdOfLeasesLeaveAnythingBehind) {
  const auto demand = [](const Task& task) { return Resources{{task.user, 1}}; };
  Scheduler<Task> tasks{resource_managed(fifo(), Pool{{"cpus", 1e9}}, demand)};
  const std::size_t before = bytes_in_use;
  for (std::uint64_t id = 0; id < 20'000; ++id) EXPECT_THROW(tasks.put({id, std::to_string(id)}), Refused);
  {
    std::vector<Lease<Task>> leases;
    for (std::uint64_t id = 0; id < 200'000; ++id) {
      tasks.put({id, "cpus"});
      leases.push_back(tasks.next().value());
    }
  }
  EXPECT_LT(bytes_in_use, before + 500'000);
}

TEST(Memory, TheSteadyStateAllocatesNothing) {
  std::vector<std::string> users(3'000);
  for (std::size_t i = 0; i < users.size(); ++i)
    users[i] = "a name too long for a small string " + std::to_string(1'000 + i);
  for (const Policy<Task>& policy : policies()) {
    for (const auto& [keys, backlog] : {std::pair{10U, 0U}, {100U, 5'000U}, {3'000U, 0U}}) {
      Scheduler<Task> tasks = on_a_ticking_clock(policy);
      std::size_t before = 0;
      for (std::uint64_t id = 0; id < 40'000; ++id) {
        if (id == 30'000) before = allocations;
        tasks.put({id, users[id % keys], 1 + static_cast<int>(id % 2)});
        if (id >= backlog) static_cast<void>(tasks.next());
      }
      EXPECT_EQ(allocations - before, 0) << keys << " keys, " << backlog << " queued";
    }
  }
}

TEST(Memory, AQueuedTaskCostsAtMostAHundredBytesBeyondItself) {
  for (const Policy<Task>& policy : policies()) {
    Scheduler<Task> tasks{policy};
    const std::size_t before = bytes_in_use;
    for (std::uint64_t id = 1; id <= 300'000; ++id) {
      tasks.put({id, id % 2 == 0 ? "ann" : "bob"});
      ASSERT_TRUE(id < 20'000 || bytes_in_use - before <= id * (sizeof(Task) + 100)) << id << " queued";
    }
  }
}

}  // namespace
}  // namespace fairfeed

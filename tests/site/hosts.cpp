#include "site/hosts.h"

#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <random>
#include <stdexcept>
#include <thread>

#include "os/descriptor.h"

namespace fairfeed::test {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t total_at = 4;
constexpr std::size_t slot_count_at = 72;
constexpr std::size_t slot_size = 66'376;
constexpr std::size_t app_at = 32;
constexpr std::size_t batch_at = 65'832;
constexpr std::size_t result_at = 66'336;
constexpr std::size_t priority_at = 66'348;

char* attach(int memory) {
  void* start = ::shmat(memory, nullptr, 0);
  if (reinterpret_cast<std::intptr_t>(start) == -1) os::throw_errno("cannot attach the segment");
  return static_cast<char*>(start);
}

class Scheduler {
 public:
  Scheduler(const Site& site, const Demand& demand, Takings& takings)
      : slots_(site), demand_(demand), takings_(takings) {}

  void run(std::int64_t sent_before) {
    const auto start = os::Clock::now();
    auto last_found = start;
    while (takings_.sent < demand_.jobs && os::Clock::now() - start < demand_.time) {
      if (demand_.per_second > 0)
        std::this_thread::sleep_until(start +
                                      static_cast<double>(takings_.requests) / demand_.per_second * 1s);
      ++takings_.requests;
      if (const std::optional<Slot> slot = take()) {
        send(*slot, sent_before + takings_.sent + 1);
        last_found = os::Clock::now();
        continue;
      }
      ++takings_.found_nothing;
      if (os::Clock::now() - last_found > 60s)
        throw std::runtime_error("the hosts found no work for a minute");
      if (demand_.per_second == 0) std::this_thread::sleep_for(200us);
    }
  }

 private:
  std::optional<Slot> take() {
    const std::lock_guard locked{slots_};
    std::vector<Slot> present = slots_.present();
    std::ranges::sort(present, {}, &Slot::result);
    if (std::ranges::adjacent_find(present, {}, &Slot::result) != present.end()) ++takings_.in_two_slots;
    if (demand_.can_run) std::erase_if(present, std::not_fn(demand_.can_run));
    if (present.empty()) return std::nullopt;

    std::rotate(present.begin(), present.begin() + static_cast<std::ptrdiff_t>(random_() % present.size()),
                present.end());
    const Slot best = *std::ranges::max_element(present, {}, &Slot::priority);
    slots_.state(best.index) = ::getpid();
    return best;
  }

  void send(const Slot& slot, std::int64_t place) {
    slots_.state(slot.index) = 0;
    if (demand_.refill) slots_.put(slot.index, next_result_++);
    if (demand_.drop_every > 0 && ++taken_ % demand_.drop_every == 0) return;
    std::this_thread::sleep_for(demand_.delay);
    const boinc::Rows marked = database_.query(
        fmt::format("update result set server_state = 4, sent_time = {} where id = {} and server_state = 2",
                    place, slot.result));
    ++(marked.changed() == 1 ? takings_.sent : takings_.sent_already);
  }

  std::int64_t after_the_last() const {
    std::int64_t last = 0;
    for (const Slot& slot : slots_.present()) last = std::max(last, slot.result);
    return last + 1;
  }

  Slots slots_;
  const Demand& demand_;
  Takings& takings_;
  boinc::Log quiet_{0};
  boinc::Connection database_{Server::login(), quiet_};
  std::minstd_rand random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same each time
  std::int64_t taken_ = 0;
  std::int64_t next_result_ = after_the_last();
};

Takings* shared_takings() {
  void* memory = ::mmap(nullptr, sizeof(Takings), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (reinterpret_cast<std::intptr_t>(memory) == -1) os::throw_errno("cannot map memory");
  return new (memory) Takings{};
}

}  // namespace

Slots::Slots(const Site& site)
    : start_(attach(::shmget(site.key(), 0, 0))),
      semaphore_(::semget(::ftok(site.folder().c_str(), 'a'), 0, 0)) {}

Slots::~Slots() { ::shmdt(start_); }

bool Slots::exist(int key, pid_t maker, Site::Until until) {
  shmid_ds status{};
  const int memory = ::shmget(key, 0, 0);
  if (::shmctl(memory, IPC_STAT, &status) != 0 || status.shm_cpid != maker) return false;
  char* start = attach(memory);
  const bool ready = start[until == Site::Until::ready ? 0 : slot_count_at] != 0;
  ::shmdt(start);
  return ready;
}

std::vector<Slot> Slots::present() const {
  std::vector<Slot> slots;
  for (std::size_t index = 0; index < at<std::uint32_t>(slot_count_at); ++index) {
    if (state(index) != 1) continue;
    const std::size_t slot = offset_of(index);
    slots.push_back({index, at<std::int64_t>(slot + result_at), at<std::int64_t>(slot + app_at),
                     at<std::int32_t>(slot + batch_at), at<std::int32_t>(slot + priority_at)});
  }
  return slots;
}

std::atomic_ref<std::int32_t> Slots::state(std::size_t index) const {
  return std::atomic_ref{*reinterpret_cast<std::int32_t*>(start_ + offset_of(index))};
}

void Slots::lock() const {
  sembuf take{0, -1, SEM_UNDO};
  if (::semop(semaphore_, &take, 1) != 0) os::throw_errno("cannot take the semaphore");
}

void Slots::unlock() const {
  sembuf give{0, 1, SEM_UNDO};
  ::semop(semaphore_, &give, 1);
}

std::size_t Slots::offset_of(std::size_t index) const {
  return at<std::uint32_t>(total_at) - (at<std::uint32_t>(slot_count_at) - index) * slot_size;
}

void Slots::put(std::size_t index, std::int64_t result) const {
  std::memcpy(start_ + offset_of(index) + result_at, &result, sizeof result);
  state(index) = 1;
}

Hosts::Hosts(Site& site, const Demand& demand) : takings_(shared_takings()) {
  const std::int64_t sent_before =
      site.number("select max(sent_time) from result force index (ind_res_st) where server_state = 4");
  process_.emplace([&] { Scheduler{site, demand, *takings_}.run(sent_before); });
}

Hosts::~Hosts() {
  process_.reset();
  ::munmap(takings_, sizeof(Takings));
}

const Takings& Hosts::wait() {
  if (process_.value().wait() != 0) throw std::runtime_error("the hosts' process failed");
  return *takings_;
}

}  // namespace fairfeed::test

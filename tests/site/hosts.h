// The scheduler's side of a segment. It shares no code with the feeder: its offsets are those of BOINC's
// master.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <vector>

#include "site/site.h"

namespace fairfeed::test {

struct Slot {
  std::size_t index = 0;
  std::int64_t result = 0;
  std::int64_t app = 0;
  std::int32_t batch = 0;
  std::int32_t priority = 0;
};

class Slots {
 public:
  explicit Slots(const Site& site);
  Slots(const Slots&) = delete;
  Slots& operator=(const Slots&) = delete;
  ~Slots();

  static bool exist(int key, pid_t maker, Site::Until until);

  /// Those that have a job which no scheduler holds.
  [[nodiscard]] std::vector<Slot> present() const;
  [[nodiscard]] std::atomic_ref<std::int32_t> state(std::size_t index) const;
  void lock() const;
  void unlock() const;

  template <class Value>
  [[nodiscard]] Value at(std::size_t offset) const {
    Value value{};
    std::memcpy(&value, start_ + offset, sizeof value);
    return value;
  }

  void copy_to(std::vector<std::byte>& bytes) const { std::memcpy(bytes.data(), start_, bytes.size()); }
  [[nodiscard]] std::size_t offset_of(std::size_t index) const;

  /// Puts a job in an empty slot, as a feeder that costs nothing would.
  void put(std::size_t index, std::int64_t result) const;

 private:
  char* start_;
  int semaphore_;
};

struct Demand {
  std::int64_t jobs = INT64_MAX;  ///< to send
  std::chrono::duration<double> time{3'600};
  double per_second = 0;  ///< requests; 0 for as fast as they can
  std::function<bool(const Slot&)> can_run;
  std::chrono::milliseconds delay{};  ///< between emptying a slot and marking its job as sent
  std::int64_t drop_every = 0;        ///< of the jobs taken, these are never marked
  bool refill = false;  ///< each slot taken gets the next result at once; the feeder must be stopped
};

struct Takings {
  std::atomic<std::int64_t> requests;
  std::atomic<std::int64_t> found_nothing;
  std::atomic<std::int64_t> sent;
  std::atomic<std::int64_t> sent_already;  ///< taken from a slot, but not unsent
  std::atomic<std::int64_t> in_two_slots;
};

/// A process that takes jobs as BOINC's scheduler does: from anywhere, the highest priority first, under the
/// semaphore, and marking each as sent only after its slot is empty. Each job's sent_time is its place in the
/// order.
class Hosts {
 public:
  Hosts(Site& site, const Demand& demand);
  Hosts(const Hosts&) = delete;
  Hosts& operator=(const Hosts&) = delete;
  ~Hosts();

  [[nodiscard]] const Takings& so_far() const { return *takings_; }

  /// Throws if it fails, or finds nothing for a minute.
  const Takings& wait();

 private:
  Takings* takings_;
  std::optional<Process> process_;
};

}  // namespace fairfeed::test

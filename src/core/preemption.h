// Decides which running jobs to stop, so that a key that is far below its share can start one.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/balance.h"
#include "core/machines.h"
#include "core/preemption_rules.h"

namespace fairfeed::core {

/// What the owner says of a running job that may be stopped.
struct Stoppable {
  int stops = 0;     ///< how often it has been stopped before
  Duration grace{};  ///< how long it may take to end, once it is told to
  MachineId machine{};
};

/// Returns how many more jobs a machine has slots for, or nothing if it takes no more jobs. In a tree with no
/// machines it is asked about `MachineId{}`.
using FreeSlots = std::function<std::optional<std::size_t>(MachineId)>;

/// The jobs that are being stopped so that the first job of `line` can start on `machine`.
struct Promise {
  Node* line = nullptr;
  MachineId machine{};
  std::vector<Job*> victims;
  Time expires;  ///< when to give up on victims that have not ended, or on a machine that asks for no job
};

class Preemption {
 public:
  /// The parts of the tree that it reads.
  struct View {
    Nodes& nodes;
    Search& search;
    Machines& machines;
    const Balance& balance;
    const Time& now;
    const std::vector<Promise>& promises;
    const std::unordered_set<const Job*>& borrowed;
  };

  Preemption(View tree, PreemptionRules rules) : tree_(tree), rules_(rules), budget_(full_budget()) {}

  [[nodiscard]] bool empty() const { return running_.empty(); }
  void add(Job& job, const Stoppable& terms);

  /// Returns whether there is nothing to do: no job may be stopped, and the allowance has its reserve.
  [[nodiscard]] bool is_idle() const { return empty() && budget_ >= reserve(); }

  /// Jobs may start to borrow only while the allowance for lost work has a *reserve* with which to stop them.
  /// `lends_at` returns when it will have that again, or `Time::max()` if it has it now or is not growing.
  [[nodiscard]] bool can_lend() const;
  [[nodiscard]] Time lends_at() const;

  /// Call this before a job ends, or to give up on a job that does not stop. Any job may be passed.
  void remove(const Job& job);

  /// A *look* is a search for jobs to stop. Call `begin_look` after every run of picks. If it returns true,
  /// call `plan` until that returns nothing, and then `end_look`.
  bool begin_look(const FreeSlots& free_slots);
  std::optional<Promise> plan(const FreeSlots& free_slots);
  void end_look();

  [[nodiscard]] Time next_look() const { return empty() ? Time::max() : next_look_; }

 private:
  struct Running : Stoppable {
    Job* job = nullptr;
    std::optional<Time> told{};  // when it was told to stop
  };
  struct Choice;
  class Planner;

  [[nodiscard]] double full_budget() const;
  [[nodiscard]] double reserve() const;
  [[nodiscard]] double budget_now() const;
  [[nodiscard]] double part_of(const Node& below, const Node& top) const;
  [[nodiscard]] double part_of_job(const Node& line, const Node& top) const;
  [[nodiscard]] double loss_of(const Job& job) const;
  void earn();

  View tree_;
  PreemptionRules rules_;
  std::unordered_map<const Job*, Running> running_;
  std::size_t slots_ = 0;  // how many jobs can run at once, or zero if that is not limited

  double budget_;    // the work that may still be lost, in microseconds of all the machines
  double busy_ = 0;  // the part of the machines that has been in use since `earned_until_`
  Time earned_until_;

  // Since when each line could have had jobs stopped for it, as of the last look and of this one.
  std::unordered_map<const Node*, Time> short_since_;
  std::unordered_map<const Node*, Time> still_short_;

  Time next_look_ = Time::max();
  Time changed_at_;  // when the counts below were last seen to differ
  std::tuple<std::uint64_t, std::size_t, std::size_t> counts_;
};

}  // namespace fairfeed::core

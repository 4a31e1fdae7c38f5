// Chooses the machine for each job. It packs jobs so that whole machines stay free, reserves the machine that
// frees first for a job that fits on none, and backfills there.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "core/limits.h"
#include "core/nodes.h"
#include "core/search.h"

namespace fairfeed::core {

enum class MachineId : std::uint64_t {};

/// A machine that has this much of a resource never runs out of it. That suits a trait, such as a kind of
/// job.
inline constexpr double inexhaustible = limits::max_amount;

/// A job's need of this is how long it will run, and what a machine has of it is how long it will stay. Jobs
/// do not use it up, and a machine that does not name it stays for ever.
inline constexpr std::string_view time_needed = "Seconds";

/// The job that goes next, and where.
struct Assignment {
  Job* job = nullptr;
  MachineId machine{};
};

/// A machine is *open* while it will take more jobs. The owner offers the open ones before each run of picks.
/// A pick then takes time in proportion to the number of different states that they are in.
class Machines {
 public:
  Machines(Nodes& nodes, Search& search, Backfill backfill)
      : nodes_(nodes), search_(search), backfill_(backfill) {}

  /// Adds a machine or changes it, which must not be open. `slots` is how many jobs it runs at once, or zero
  /// for no limit. It counts only in the size of a job, since it is `offer` that limits the jobs. With no
  /// `handlers`, it takes the jobs of any handler.
  void set(MachineId id, const Resources& has, std::size_t slots,
           const std::shared_ptr<const HandlerSet>& handlers = {});

  /// Removes a machine that is not open, if there is one with that id.
  void remove(MachineId id);

  /// Lets the machine take `count` more jobs. Machines that are alike get jobs in turn, in the order offered.
  void offer(MachineId id, std::size_t count);

  /// Takes back up to `count` of the jobs that the machine was offered for.
  void withdraw(MachineId id, std::size_t count);
  void withdraw_all();

  // The rest is for the tree.

  /// Returns the next job and its machine. The job is null if none can start.
  Assignment find();

  /// Returns the heads for which the last `find` reserved machines, and which `line` would pass on this one.
  [[nodiscard]] std::vector<Node*> heads_passed(const Node& line, MachineId id) const;

  /// Records that a job runs on the machine. `serial` is as for Limit::take.
  void take(const Job& job, MachineId id, Time started, std::uint64_t serial);
  void give_back(const Job& job);

  [[nodiscard]] bool exist() const { return !machines_.empty(); }

  /// Returns the machine's resources, or null if there is no such machine.
  Limit* limit_of(MachineId id);

  /// These return whether the job fits on an open machine, and on any machine that `is_wanted` accepts.
  [[nodiscard]] bool any_open_has_room_for(const Shape& shape) const;
  bool any_has_room_for(const Shape& shape, const std::function<bool(MachineId)>& is_wanted);

  /// Withdraws the open machines that some job which is ready could run on, now or later.
  void withdraw_wanted();

  /// See Limit::set_aside. A machine that has been removed is ignored.
  void set_aside(MachineId id, const Shape& shape, Amount sign);
  [[nodiscard]] bool can_keep_promise(MachineId id, const Shape& shape, bool is_due) const;

  /// Returns whether what all the machines have together has changed since the last call.
  bool was_resized() { return std::exchange(resized_, false); }

 private:
  struct Machine {
    Machine(MachineId number, Backfill backfill, const Shapes& shapes)
        : id(number), limit(backfill, shapes) {}

    [[nodiscard]] bool is_drawn_on_by(const Shape& shape) const;

    MachineId id;
    Limit limit;
    Resources has;
    std::size_t slots = 0;
    std::size_t open = 0;
    std::size_t holders = 0;  // its running jobs that use up any resource
    std::uint64_t turn = 0;
    bool is_reserved = false;
  };

  struct Reservation {
    Node* head;
    Machine* machine;
    std::tuple<Time, double, MachineId> order;  // when the head should fit, and how much it lacks now
  };

  // Each resource's capacity, and then how much of each is free. A negative capacity stands for a HandlerSet.
  using State = std::pair<std::vector<Amount>, std::vector<Amount>>;
  using Groups = std::map<State, std::deque<Machine*>>;

  const std::shared_ptr<Machine>& at(MachineId id);
  void set_handlers(Machine& machine, const std::shared_ptr<const HandlerSet>& handlers);
  void count_in_fleet(const Machine& machine, int sign);
  void fill_stocks(Machine& machine);
  void add_missing_stocks(Machine& machine);
  const State& state_of(const Machine& machine);
  void join_group(Machine& machine);
  void leave_group(Machine& machine);

  void drop_reservations();
  void reserve();
  void reserve_among(Groups::iterator from, Groups::iterator to);
  [[nodiscard]] double part_of_fleet(ResourceId id, Amount amount) const;
  [[nodiscard]] Machine& choose(const Shape& shape) const;

  Nodes& nodes_;
  Search& search_;
  Backfill backfill_;
  std::unordered_map<MachineId, std::shared_ptr<Machine>> machines_;
  std::unordered_map<const Job*, std::shared_ptr<Machine>> holders_;
  Groups open_;
  State state_;
  std::vector<Reservation> reservations_;
  std::vector<Search::Opening> openings_;
  std::vector<Machine*> candidates_;  // the machine of each opening
  std::uint64_t turns_ = 0;
  bool resized_ = false;
};

}  // namespace fairfeed::core

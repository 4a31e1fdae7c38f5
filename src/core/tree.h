// The scheduler: a policy grown into a tree of nodes. It does no I/O, reads no clock and starts no thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/balance.h"
#include "core/floors.h"
#include "core/machines.h"
#include "core/nodes.h"
#include "core/preemption.h"
#include "core/routing.h"
#include "core/search.h"
#include "fairfeed/status.h"

namespace fairfeed::core {

struct Entry {
  std::uint64_t number = 0;  ///< unique, and lower for an older job
  std::int64_t priority = 0;
  std::uint64_t sort_key = 0;  ///< copied from the job's Destination
  Cost cost;
  Duration estimate{};          ///< as given to `route`; zero if unknown
  std::optional<Time> since{};  ///< when it began to wait, if that was before now
};

/// The time for which an adopted job has already run.
struct Past {
  Duration age{};
  Duration paid{};  ///< the part that the restored usage includes, as it does any charge that is not for time
  Duration spent{};  ///< the part that budgets are not to count
};

/// Says that jobs need resources of a machine, and which jobs may pass one that waits for a machine.
struct Takers {
  NeedOf need_of = nullptr;
  Backfill backfill;
};

/// The answer to whether a job may be queued under the bounds on its path.
struct Admission {
  const Node* full = nullptr;  ///< the node whose bound the job would exceed, if any
  Job* to_shed = nullptr;      ///< the job that makes room there; if null, the new job is refused
};

/// A job that passes from one tree to the next. `task` may be null if it is running.
struct CarriedJob {
  Job* job;
  const void* task;
  bool is_running;
};

struct Diagnosis {
  Reason reason;
  Job* ahead = nullptr;
};

/// The same calls in the same order always give the same picks. A call that throws changes nothing.
class Tree {
 public:
  /// `wake` is called, on any thread, when another scheduler or a resize may have freed part of a shared
  /// pool. If `takers` has a `need_of`, jobs are started with `assign` and `start_on`.
  explicit Tree(const RulePtr& policy, std::function<void()> wake = {}, Takers takers = {},
                PreemptionRules preemption = {});

  /// Sets the current time, which never moves back. The time matters only while `needs_clock` is true.
  void advance(Time now);
  [[nodiscard]] Time now() const { return now_; }
  /// Returns how often the passing of time has had a line ranked anew, which is most of the cost of
  /// `advance`.
  [[nodiscard]] std::size_t agings() const { return agings_; }
  [[nodiscard]] bool needs_clock() const { return nodes_.features.clock; }

  /// Returns when time alone may next let a job start, or nullopt if it will not. That is when a rate limit
  /// that blocks a job has a token, or when a job runs over and so leaves more time to backfill.
  [[nodiscard]] std::optional<Time> next_token() const;

  /// Finds the line for `task`, of the policy's task type. Throws Refused, or what its functions throw.
  Destination route(const void* task, const Outlook& outlook = {}) { return routing_.route(task, outlook); }

  Destination route_to_leaf(const void* task) { return routing_.route_to_leaf(task); }

  /// Drops a hold on `line`, when no job will be put there after all.
  void let_go(Node& line) { nodes_.let_go(line); }

  // These are in bounds.cpp, and are only for a line that has a `backlog`. An owner that does not call them
  // ignores the bounds.

  /// Plans for a job with this rank to be put in `line`, unless it is refused. Several jobs can be planned
  /// together. Call `end_plan` for each one and for each job to shed, before any of them is put or removed.
  Admission plan_put(Node& line, const Entry& entry);
  void end_plan(Node& line, bool was_to_shed);

  /// Queues `job` in `line`. The job takes over the caller's hold on the line, as from Destination::release.
  void put(Job& job, Node& line, const Entry& entry);
  void remove(Job& waiting);
  void reprioritize(Job& waiting, std::int64_t priority);

  /// A callback that is told which job is about to start. It may throw. If a shared pool then refuses that
  /// job, it is called again with the next one.
  struct Herald {
    virtual ~Herald() = default;
    virtual void announce(Job& job) = 0;
  };

  /// Starts the next job and returns it. Returns null if no job can start.
  Job* next(Herald* herald = nullptr);

  /// Starts this job, whatever its place in the order, unless a gate holds it. It is charged as usual, and
  /// the jobs that it goes before do not count as passed over, so their keys get their turns back.
  bool start_out_of_turn(Job& waiting);

  [[nodiscard]] Machines& machines() { return machines_; }
  [[nodiscard]] const Nodes::Fleet& fleet() const { return nodes_.fleet; }

  /// Returns the next job for the open machines, and its machine. The job is null if none can start.
  Assignment assign();

  /// Starts the job that `assign` has just returned. Returns false if a shared pool refuses it after all.
  bool start_on(const Assignment& assignment);

  /// Says how many jobs run at once, for a tree with no machines. It counts only in the size of a job.
  void set_slots(std::size_t slots) { nodes_.fleet.slots = slots; }

  /// Adds a job that is already running, bypassing the gates. The job takes over a hold on `line`. Returns
  /// false, and drops the hold, if a shared pool refuses the job.
  bool adopt(Job& job, Node& line, const Entry& entry, const Past& past,
             std::optional<MachineId> machine = {});

  /// Takes out a running job that is to be adopted again. It stays charged for its age, which is returned.
  Duration detach(Job& job);

  /// Ends a started job, and corrects its charge to the time that it really ran.
  void finish(Job& job, Duration ran) { finish(job, ran, true); }

  /// Does the same for a job that was stopped. Its run time then says nothing of how long such jobs take.
  void finish_stopped(Job& job, Duration ran) { finish(job, ran, false); }

  /// Marks a running job as one that `preempt` may return.
  void allow_stop(Job& running, const Stoppable& terms) { preemption_.add(running, terms); }

  /// Returns the running jobs that the owner should now stop, and later end with `finish_stopped`. Call it
  /// after each run of picks, and at `next_look`. The room that they free goes to the jobs that they are
  /// stopped for.
  std::vector<Job*> preempt(const FreeSlots& free_slots);
  [[nodiscard]] Time next_look() const;

  /// These two keep what has been spent of the budgets across a restart. Restore it before adopting any job.
  std::vector<Spent> take_unsaved_spending() { return budgets_.take_unsaved(now_); }
  void restore_spending(Spent spent, const Budget& budget);
  [[nodiscard]] const Budgets& budgets() const { return budgets_; }

  /// Ends a started job that never ran, and refunds its charge and its rate tokens.
  void refund(Job& job);

  /// `release` ends a started job, and keeps its charge. If the job then turns out never to have run,
  /// `give_back` refunds it, provided that the caller has kept the returned Destination. If it did run,
  /// `settle` adds what history charges at a job's end.
  Destination release(Job& job);
  void give_back(Job& released);
  void settle(Job& released);

  /// Corrects what a running job costs, for its keys' usage and for the rates that count cost.
  void set_cost(Job& running, Cost cost);

  /// Charges for a job that would have gone in `line`, but was started without the tree.
  void charge(Node& line, Cost cost);

  [[nodiscard]] const Node& root() const { return nodes_.root(); }
  [[nodiscard]] std::size_t waiting() const { return nodes_.root().waiting; }
  [[nodiscard]] std::size_t running() const { return nodes_.root().running; }

  /// Returns whether time passing, a job ending or a shared pool changing could let a waiting job start.
  [[nodiscard]] bool can_go_on() const;

  // These are in controls.cpp. Each throws std::invalid_argument if the policy cannot have that node or gate.
  // A share or rate of nullopt goes back to the policy's.
  void set_share(const Path& path, std::optional<Share> setting);
  void set_limit(const Path& path, const Resources& capacity);
  void unset_limit(const Path& path);
  void set_rate(const Path& path, const std::optional<Rate>& rate);
  /// Caps the jobs that run at once below a node, or with zero lifts the cap. The tree must have Takers.
  void set_max_running(const Path& path, std::size_t most);
  void set_paused(const Path& path, bool paused);

  /// Takes over all the jobs of `old`, its settings, and the usage that this policy charges alike. This tree
  /// must be new, at the same time, and like `old` without machines. Afterwards `old` may only be destroyed.
  /// If a task is refused, this throws, and only this tree must be discarded. It is in succession.cpp.
  void take_over(Tree& old, std::span<const CarriedJob> jobs);

  /// Loads saved usage, and starts tracking which nodes change. Call it before any job is routed. History
  /// carries on from the latest that was saved, so it does not fade while no tree is running.
  void restore(std::span<const Standing> standings);
  [[nodiscard]] bool has_unsaved() const { return nodes_.has_unsaved(); }

  /// Returns the standings that changed since the last call, parents first. A running job counts for its time
  /// so far, so its nodes keep changing. A job marked by `save_for_adoption` does not count until it ends.
  std::vector<Standing> take_unsaved();

  /// Marks a job that will outlive this tree. The next tree will adopt it and charge for all of its time.
  void save_for_adoption(Job& running);

  /// Returns the standings of all fair_share nodes and their children, with running jobs' time so far.
  [[nodiscard]] std::vector<Standing> standings() const;

  // inspect.cpp
  Diagnosis explain(const Job& waiting, const Resources* room = nullptr);

  /// Returns each limit on a waiting job's path that it cannot borrow past, with how many such jobs it has
  /// room for.
  using Vacancies = std::map<const Limit*, Amount>;
  [[nodiscard]] Vacancies vacancies_for(const Job& waiting) const;

  /// Returns how long such a task should take, going by earlier jobs, or nullopt if its line learns nothing.
  std::optional<Duration> learned_runtime(const void* task, const Outlook& outlook);

  /// Returns the nodes at `path`. A key can have one at each priority level.
  [[nodiscard]] std::vector<Node*> nodes_at(const Path& path) const { return nodes_.at(path); }

  /// Returns the jobs that wait at or below `path`, oldest first.
  [[nodiscard]] std::vector<Job*> waiting_at(const Path& path) const;

  /// Returns the state of every node that is not forgotten, sorted by path.
  [[nodiscard]] std::vector<NodeState> snapshot() const;
  [[nodiscard]] NodeState state_of(const Node& node) const;

  /// Returns up to `most` children of the node, the busy ones first, and the total number of its children.
  [[nodiscard]] std::pair<std::vector<NodeState>, std::size_t> children_of(const Path& path,
                                                                           std::size_t most) const;

 private:
  Assignment choose(bool on_machines);
  Job* peek();
  Job* peek_for(const Resources& room);
  void begin_search();
  bool take_turn(Job& job);
  void start(Job& job, bool is_in_turn = true);
  bool take_resources(Job& job);
  void count_pass(Limit& limit, Node& passer);
  void count_pass_of(Node& head);
  void leave_line(Job& job);
  void finish(Job& job, Duration ran, bool is_whole);
  void end(Job& job, std::optional<Time> ended = {});

  // promises.cpp
  Assignment keep_a_promise(bool on_machines);
  void set_promises_aside(bool aside);
  void drop_promise(std::size_t index);
  void expire_promises();
  void forget_stoppable(Job& job);

  // lending.cpp
  bool start_lending(bool on_machines);
  void stop_lending();
  void set_lent(bool is_lent);
  void take_limits(const Job& job, Time started, std::uint64_t serial);
  void give_back_limits(const Job& job);

  void refresh(Node& from);
  void rank_upwards(Node& from);
  void refresh_in_use(Node& node);
  void refresh_served(Node& line);
  bool can_give(Node& node);
  void update_needs(Node& node);
  void look_for_resized_pools();
  void reweigh(const Node& resized);
  void rescale_past(Node& child, Share to);
  void resize_limits(const Path& path);
  void renew_throttles(const Path& path);
  void summarise_again();

  // bounds.cpp
  void add_planned(Node& line, std::ptrdiff_t jobs);

  // succession.cpp
  std::vector<Destination> inherit_from(const Tree& old);
  void inherit_usage(Node& node, const Tree& old, Node& like);
  void take_on_debts(Tree& old, const Job& job, const Node& line);
  void pay_debts(const Job& job);

  // charges.cpp
  void charge_start(const Job& job);
  static void pass_nobody(Node& line);
  void move_floors_after_start(Node& line);
  void charge_adopted(Job& job, Duration age, Duration paid);
  void charge_end(Job& job, Duration ran);
  void learn_runtime(Node& line, Duration ran);
  void charge_history(Job& job, Duration ran);
  void charge_overrun(Job& job);
  void charge_new_sizes();
  static void count_held(Node& line, double size);
  [[nodiscard]] Duration time_to_charge(const Job& job) const;
  void correct(Node& line, const Bill& bill);
  void start_meter(Job& job);
  void stop_meter(Job& job);
  void count_prepaid(const Job& job, int sign);

  void take_tokens(Throttle& throttle, Cost cost);
  void renew_buckets(Node& node, std::span<const Bucket> old);
  void reschedule(Throttle& throttle);
  void refile(Throttle& throttle);
  void retime(Throttle& throttle);

  void add_past(Standing& standing, const Node& node, Usage left_out) const;

  std::optional<Diagnosis> gate_holding(const Job& job);

  // These are defined in spending.cpp.
  [[nodiscard]] double demand_under(const Node& node, const Budget& budget, const Node& line) const;
  void count_in_budgets(const Node& line, double sign, Time since);
  void apply_budgets();

  Nodes nodes_;
  Routing routing_;
  Search search_;
  Search::Room room_;
  Time now_;
  std::size_t agings_ = 0;
  Floors floors_{nodes_, now_};
  Balance balance_{nodes_, now_};
  Machines machines_;
  Budgets budgets_;
  RankedSet<Throttle> awaited_;    // empty buckets with jobs waiting, by the time of their next token
  RankedSet<Throttle> refilling_;  // the other buckets that are not full, by when their state changes
  RankedSet<Job> metered_;         // running jobs that are charged for run time, by when they overrun
  std::unordered_set<const Job*> to_be_adopted_;  // the jobs in metered_ that save_for_adoption marked
  Duration saved_clock_ahead_{};                  // how far the clock of saved histories is ahead of `now_`
  bool saving_ = false;

  std::vector<Promise> promises_;  // each holds its line
  bool are_promises_aside_ = false;
  std::vector<Node*> borrowers_;  // the lines that have a job waiting that may borrow
  std::vector<Node*> lent_to_;    // those of them whose limits are lifted for this pick
  std::unordered_set<const Job*> borrowed_;
  Preemption preemption_;

  // What the jobs that started in an earlier tree hold of shared pools.
  std::unordered_map<const Job*, std::map<std::shared_ptr<ResourcePool>, Resources>> debts_;
};

}  // namespace fairfeed::core

// The scheduler: a policy grown into a tree of nodes. It does no I/O, reads no clock and starts no thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

#include "core/floors.h"
#include "core/nodes.h"
#include "core/routing.h"
#include "core/search.h"
#include "fairfeed/status.h"

namespace fairfeed::core {

struct Entry {
  std::uint64_t number = 0;  ///< unique, and lower for an older job
  std::int64_t priority = 0;
  std::uint64_t sort_key = 0;  ///< of its Destination
  Cost cost;
  Duration estimate{};  ///< as given to `route`; zero if unknown
};

struct Diagnosis {
  Reason reason;
  Job* ahead = nullptr;
};

/// The same calls in the same order always give the same picks. A call that throws changes nothing.
class Tree {
 public:
  /// `wake` is called, on any thread, when another scheduler or a resize may have made room in a shared pool.
  /// With `need_of`, a job also needs things of whoever takes it, and is picked by `next_for`.
  explicit Tree(const RulePtr& policy, std::function<void()> wake = {}, NeedOf need_of = nullptr);

  /// Moves the time on, never back. It matters only once `needs_clock`.
  void advance(Time now);
  [[nodiscard]] Time now() const { return now_; }
  [[nodiscard]] bool needs_clock() const { return nodes_.features.clock; }

  /// When a bucket that holds a job back next has a token.
  [[nodiscard]] std::optional<Time> next_token() const;

  /// `task` is of the type that the policy was built for. Throws Refused, or what its functions throw.
  Destination route(const void* task, Duration estimate = {}) { return routing_.route(task, estimate); }

  /// Gives up a hold on `line` that no job will take over.
  void let_go(Node& line) { nodes_.let_go(line); }

  /// Takes over a hold on `line`, as from Destination::release.
  void put(Job& job, Node& line, const Entry& entry);
  void remove(Job& waiting);
  void reprioritize(Job& waiting, std::int64_t priority);

  /// Told of the job that is about to start. It may throw, and is told of another if a shared pool refuses
  /// that one.
  struct Herald {
    virtual ~Herald() = default;
    virtual void announce(Job& job) = 0;
  };

  /// Starts the next job. Null if none can run.
  Job* next(Herald* herald = nullptr);

  /// The next job among those that need no more than `room`. Only `next_for` starts it.
  Job* peek_for(const Resources& room);
  Job* next_for(const Resources& room);

  /// Takes in a job that has been running for `age`, whatever the gates say. The first `paid` of that is in
  /// the restored usage already, as is any charge that is not for time. It takes over a hold on `line`.
  /// Returns false, with the hold given up, if a shared pool refuses it.
  bool adopt(Job& job, Node& line, const Entry& entry, Duration age, Duration paid = {});

  /// Ends a started job, and settles its charge against the time that it ran.
  void finish(Job& job, Duration ran);

  /// Ends a started job that never ran, and gives its charge and its tokens back.
  void refund(Job& job);

  /// Ends a started job that may yet turn out never to have run. While the result is kept, `give_back` can
  /// refund it.
  Destination release(Job& job);
  void give_back(Job& released);

  [[nodiscard]] const Node& root() const { return nodes_.root(); }
  [[nodiscard]] std::size_t waiting() const { return nodes_.root().waiting; }
  [[nodiscard]] std::size_t running() const { return nodes_.root().running; }

  /// False if no passing of time, end of a job or change in a shared pool can let a waiting job start.
  [[nodiscard]] bool can_go_on() const;

  // controls.cpp. Each throws std::invalid_argument if the policy can have no such node or gate.
  void set_share(const Path& path, Share share);
  void set_limit(const Path& path, const Resources& capacity);
  void set_rate(const Path& path, const Rate& rate);
  void set_paused(const Path& path, bool paused);

  /// Puts saved standings back, before any job is routed, and from then on notes which ones change.
  void restore(std::span<const Standing> standings);
  [[nodiscard]] bool has_unsaved() const { return nodes_.has_unsaved(); }

  /// Those that changed since the last call, each before any below it. A running job counts for the time that
  /// it has run, so its nodes keep changing. One that is saved for adoption does not count until it ends.
  std::vector<Standing> take_unsaved();

  /// Says that the job will outlast this tree, and that the next will adopt it and charge all its time.
  void save_for_adoption(Job& running);

  /// Those of all nodes, with every running job counted for the time that it has run.
  [[nodiscard]] std::vector<Standing> standings() const;

  // inspect.cpp
  Diagnosis explain(const Job& waiting, const Resources* room = nullptr);

  /// Every node that is not forgotten, in the order of their paths.
  [[nodiscard]] std::vector<NodeState> snapshot() const;
  [[nodiscard]] NodeState state_of(const Node& node) const;

  /// At most so many, those with jobs running or waiting first; and how many there are.
  [[nodiscard]] std::pair<std::vector<NodeState>, std::size_t> children_of(const Path& path,
                                                                           std::size_t most) const;

 private:
  Job* peek();
  bool start(Job& job);
  bool take_resources(Node& line);
  void count_pass(Limit& limit, Node& passer);
  static void leave_line(Job& job);
  void end(Job& job);

  void refresh(Node& from);
  void refresh_in_use(Node& node);
  void refresh_served(Node& line);
  bool can_give(Node& node);
  void update_needs(Node& node);
  void look_for_resized_pools();
  void reweigh(const Node& resized);

  // charges.cpp
  void charge_start(const Job& job);
  void move_floors_after_start(Node& line);
  void charge_adopted(Job& job, Duration age, Duration paid);
  void charge_end(Job& job, Duration ran);
  void charge_overrun(Job& job);
  void correct(Node& line, const Bill& bill);
  void start_meter(Job& job);
  void stop_meter(Job& job);
  void count_prepaid(const Job& job, int sign);

  void take_token(Throttle& throttle);
  void reschedule(Throttle& throttle);
  void refile(Throttle& throttle);
  void retime(Throttle& throttle);

  std::optional<Diagnosis> gate_holding(const Job& job);

  Nodes nodes_;
  Routing routing_;
  Search search_;
  Search::Room room_;
  Time now_;
  Floors floors_{nodes_, now_};
  RankedSet<Throttle> awaited_;    // empty, with jobs waiting; by when they have a token
  RankedSet<Throttle> refilling_;  // the others that are not full, by when their state changes
  RankedSet<Job> metered_;         // running jobs that are charged for run time, by when they overrun
  std::unordered_set<const Job*> to_be_adopted_;  // of those
  RecentMean runtime_;
  bool saving_ = false;
};

}  // namespace fairfeed::core

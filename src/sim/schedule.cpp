#include "sim/schedule.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "core/limits.h"
#include "core/tree.h"
#include "sim/huge_pages.h"

namespace fairfeed::sim {
namespace {

constexpr std::size_t progress_every = 1'024;
constexpr std::size_t smallest_block = 64;  // in jobs
constexpr std::size_t largest_block = 1'000'000;

struct Ending {
  Duration time;
  std::size_t started_as;
  core::Job* job;

  friend bool operator>(const Ending& a, const Ending& b) {
    return std::tie(a.time, a.started_as) > std::tie(b.time, b.started_as);
  }
};

JobId id_of(const core::Job& job) { return static_cast<JobId>(job.number()); }

// Returns the number of slots of each machine.
std::vector<std::int64_t> add_machines(core::Tree& tree, const Setup& setup) {
  if (setup.weighs_slots && setup.machines.empty()) tree.set_slots(setup.max_running);
  std::vector<std::int64_t> slots;
  for (const MachineSpec& machine : setup.machines) {
    tree.machines().set(core::MachineId{slots.size()}, machine.has, machine.slots);
    slots.push_back(
        static_cast<std::int64_t>(machine.slots > 0 ? machine.slots : limits::max_simulated_jobs));
  }
  return slots;
}

class Loop {
 public:
  explicit Loop(const Setup& setup)
      : setup_(setup),
        tree_(setup.policy, {}, setup.takers),
        free_slots_(add_machines(tree_, setup)),
        machine_(tree_, setup.max_running),
        accounts_(setup.shares) {
    result_.jobs = setup.jobs;
    result_.users = setup.shares.size();
    reserve_on_huge_pages(result_.runs, setup.jobs.size());
    result_.runs.resize(setup.jobs.size());
    if (!setup.machines.empty()) result_.machines.resize(setup.jobs.size());
    result_.by_start.reserve(setup.jobs.size());
    result_.by_finish.reserve(setup.jobs.size());
    if (!setup.standings.empty()) tree_.restore(setup.standings);
    for (JobId id = 0; id < setup.given_starts.size(); ++id) {
      if (is_given(id)) given_.emplace(std::max(setup.given_starts[id], setup.jobs[id].arrival), id);
    }
  }
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  // Ends the jobs that are still running after an exception, so that shared pools get their resources back.
  ~Loop() {
    tree_.machines().withdraw_all();
    for (; !endings_.empty(); endings_.pop()) tree_.finish(*endings_.top().job, {});
  }

  Schedule run() {
    while ((now_ = next_instant()) != Duration::max()) {
      if (now_ > limits::max_simulated_time) {
        throw std::invalid_argument("the simulation would last over the limit of 100,000 years");
      }
      tree_.advance(core::Time{now_});
      while (!endings_.empty() && endings_.top().time == now_) end_one();
      while (arrived_ < setup_.jobs.size() && setup_.jobs[arrived_].arrival == now_) admit(arrived_++);
      for (; !given_.empty() && given_.top().first == now_; given_.pop()) start_as_given(given_.top().second);
      if (!setup_.machines.empty()) start_on_machines();
      while (setup_.machines.empty() && has_idle_worker() && start_one()) continue;
      if (setup_.last_job && result_.runs[*setup_.last_job].happened()) return std::move(result_);
    }
    sum_up();
    return std::move(result_);
  }

 private:
  [[nodiscard]] bool has_idle_worker() const {
    return setup_.max_running == 0 || endings_.size() < setup_.max_running;
  }

  [[nodiscard]] bool is_given(JobId id) const {
    return id < setup_.given_starts.size() && setup_.given_starts[id] >= Duration::zero();
  }

  [[nodiscard]] Duration next_instant() const {
    Duration next = endings_.empty() ? Duration::max() : endings_.top().time;
    if (arrived_ < setup_.jobs.size()) next = std::min(next, setup_.jobs[arrived_].arrival);
    if (!given_.empty()) next = std::min(next, given_.top().first);
    const std::optional<core::Time> token = has_idle_worker() ? tree_.next_token() : std::nullopt;
    return token ? std::min(next, token->time_since_epoch()) : next;
  }

  [[nodiscard]] Task task_of(const Job& job) const {
    Task task = setup_.task_of(job);
    if (setup_.knows_runtimes && task.outlook.estimate.count() == 0) task.outlook.estimate = job.runtime;
    return task;
  }

  void admit(JobId id) {
    if (is_given(id)) return;
    const Job& job = setup_.jobs[id];
    try {
      const Task task = task_of(job);
      core::Destination to = tree_.route(task.subject, task.outlook);
      result_.runs[id].account = accounts_.leaf_for(job.user, to.node());
      core::Job& queued = blank_job();
      tree_.put(
          queued, to.release(),
          {id, task.priority, to.sort_key, task.cost, task.outlook.estimate, core::Time{now_ - task.age}});
    } catch (const Refused& refusal) {
      result_.skipped.push_back({id, refusal.what()});
    }
  }

  core::Job& blank_job() {
    if (unused_.empty()) return roomy_block().emplace_back();
    core::Job& job = *unused_.back();
    unused_.pop_back();
    return job = {};
  }

  // Returns a block with space for one more job. Blocks are never reallocated, since jobs must not move.
  std::vector<core::Job>& roomy_block() {
    if (!blocks_.empty() && blocks_.back().size() < blocks_.back().capacity()) return blocks_.back();
    const std::size_t size =
        blocks_.empty() ? smallest_block : std::min(2 * blocks_.back().size(), largest_block);
    reserve_on_huge_pages(blocks_.emplace_back(), size);
    return blocks_.back();
  }

  void start_as_given(JobId id) {
    try {
      const Task task = task_of(setup_.jobs[id]);
      core::Destination to = tree_.route(task.subject, task.outlook);
      result_.runs[id].account = accounts_.leaf_for(setup_.jobs[id].user, to.node());
      core::Job& job = blank_job();
      std::optional<core::MachineId> machine;
      if (!free_slots_.empty()) machine = core::MachineId{task.machine};
      if (!tree_.adopt(job, to.release(), {id, 0, 0, task.cost, task.outlook.estimate}, task.age, task.age,
                       machine))
        return;
      if (machine) --free_slots_[result_.machines[id] = static_cast<std::uint32_t>(task.machine)];
      note_start(&job);
    } catch (const Refused& refusal) {
      result_.skipped.push_back({id, refusal.what()});
    }
  }

  bool start_one() {
    core::Job* job = tree_.next();
    if (job != nullptr) note_start(job);
    return job != nullptr;
  }

  void start_on_machines() {
    if (tree_.waiting() == 0) return;
    for (std::size_t machine = 0; machine < free_slots_.size(); ++machine)
      tree_.machines().offer(core::MachineId{machine},
                             static_cast<std::size_t>(std::max<std::int64_t>(free_slots_[machine], 0)));
    while (has_idle_worker()) {
      const core::Assignment next = tree_.assign();
      if (next.job == nullptr) break;
      if (!tree_.start_on(next)) continue;
      --free_slots_[result_.machines[id_of(*next.job)] = static_cast<std::uint32_t>(next.machine)];
      note_start(next.job);
    }
    tree_.machines().withdraw_all();
  }

  void note_start(core::Job* job) {
    const JobId id = id_of(*job);
    const Duration runtime = setup_.jobs[id].runtime;
    endings_.push({now_ + runtime, result_.by_start.size(), job});
    result_.runs[id].start = now_;
    result_.runs[id].size = machine_.take(*job->line, runtime);
    result_.by_start.push_back(id);
    if (const core::Job* next = job->line->jobs.first()) fetch_ahead(*next);
    if (result_.by_start.size() % progress_every == 0 && setup_.progress)
      setup_.progress(result_.by_start.size());
  }

  // Prefetches what the line's next start will touch, since a fair order jumps around a long backlog.
  [[gnu::always_inline]] void fetch_ahead(const core::Job& next) const {
    result_.fetch_ahead(id_of(next));
    if (const core::Job* after = core::RankedSet<core::Job>::item(next.right)) {
      __builtin_prefetch(after);
      __builtin_prefetch(&after->billed);
    }
  }

  void end_one() {
    core::Job& job = *endings_.top().job;
    endings_.pop();
    const JobId id = id_of(job);
    tree_.finish(job, core::Time{now_} - job.started());
    if (!free_slots_.empty()) ++free_slots_[result_.machines[id]];
    result_.by_finish.push_back(id);
    if (arrived_ < setup_.jobs.size()) unused_.push_back(&job);
  }

  void sum_up() {
    for (JobId id = 0; tree_.waiting() > 0 && id < setup_.jobs.size(); ++id) {
      const Schedule::Run& run = result_.runs[id];
      if (run.happened() || run.account == root_account) continue;
      result_.skipped.push_back({id, setup_.machines.empty()
                                         ? "it never started, as a shared pool never had room"
                                         : "it fits on no machine"});
    }
    result_.accounts = accounts_.take();
    result_.has_machine = machine_.is_limited();
    if (result_.by_start.empty()) return;
    result_.begin = setup_.jobs[std::ranges::min(result_.by_start)].arrival;
    result_.end = result_.finish(result_.by_finish.back());
    result_.utilization = machine_.utilization(result_.end - result_.begin);
  }

  const Setup& setup_;
  std::vector<std::vector<core::Job>> blocks_;
  std::vector<core::Job*> unused_;
  core::Tree tree_;
  std::vector<std::int64_t> free_slots_;  // by machine; given starts can make one negative
  Machine machine_;
  Accounts accounts_;
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> endings_;
  std::priority_queue<std::pair<Duration, JobId>, std::vector<std::pair<Duration, JobId>>, std::greater<>>
      given_;
  Duration now_{};
  JobId arrived_ = 0;
  Schedule result_;
};

}  // namespace

Schedule schedule(const Setup& setup) { return Loop{setup}.run(); }

}  // namespace fairfeed::sim

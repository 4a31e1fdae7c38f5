#include "sim/schedule.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <stdexcept>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "core/limits.h"
#include "core/tree.h"
#include "sim/fleet.h"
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
  bool is_a_stop = false;

  friend bool operator>(const Ending& a, const Ending& b) {
    return std::tie(a.time, a.started_as) > std::tie(b.time, b.started_as);
  }
};

JobId id_of(const core::Job& job) { return static_cast<JobId>(job.number()); }
std::uint64_t number_of(JobId id, const Task& task) { return std::uint64_t{task.place} << 32U | id; }

template <class Item>
using Soonest = std::priority_queue<Item, std::vector<Item>, std::greater<>>;

class Loop {
 public:
  explicit Loop(const Setup& setup)
      : setup_(setup),
        tree_(setup.policy, {}, setup.takers, setup.preemption),
        fleet_(tree_, setup),
        machine_(tree_.root(), fleet_.peak(), setup.max_running),
        accounts_(setup.shares) {
    result_.jobs = setup.jobs;
    result_.users = setup.shares.size();
    reserve_on_huge_pages(result_.runs, setup.jobs.size());
    result_.runs.resize(setup.jobs.size());
    if (!fleet_.empty()) result_.machines.resize(setup.jobs.size());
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
    for (const Ending& ending : endings_) tree_.finish(*ending.job, {});
  }

  Schedule run() {
    for (Duration next{}; (next = next_instant()) != Duration::max();) {
      if ((now_ = next) > limits::max_simulated_time) {
        throw std::invalid_argument("the simulation would last over the limit of 100,000 years");
      }
      catch_up();
      if (now_ < setup_.horizon) continue;
      if (!fleet_.empty()) start_on_machines();
      while (fleet_.empty() && has_idle_worker() && start_one()) continue;
      if (setup_.last_job && result_.runs[*setup_.last_job].happened()) return std::move(result_);
      if (tree_.agings() > setup_.most_agings) {
        result_.cut_off = now_;
        return std::move(result_);
      }
      if (has_preemptible_) preempt();
    }
    sum_up();
    return std::move(result_);
  }

 private:
  // What is known of a job that may be stopped or cut off, from its arrival to its end.
  struct Progress {
    Duration left;
    bool is_preemptible = false;
    core::Stoppable terms;
  };

  [[nodiscard]] bool has_idle_worker() const {
    return setup_.max_running == 0 || endings_.size() < setup_.max_running;
  }

  [[nodiscard]] bool is_given(JobId id) const {
    return id < setup_.given_starts.size() && setup_.given_starts[id] >= Duration::zero();
  }

  [[nodiscard]] Duration next_instant() const {
    Duration next = std::min(endings_.empty() ? Duration::max() : endings_[0].time, fleet_.next_change());
    if (arrived_ < setup_.jobs.size()) next = std::min(next, setup_.jobs[arrived_].arrival);
    if (!given_.empty()) next = std::min(next, given_.top().first);
    if (!leaving_.empty()) next = std::min(next, std::get<0>(leaving_.top()));
    if (now_ < setup_.horizon) return std::min(next, setup_.horizon);
    if (has_preemptible_) next = std::min(next, tree_.next_look().time_since_epoch());
    const std::optional<core::Time> token = has_idle_worker() ? tree_.next_token() : std::nullopt;
    return token ? std::min(next, token->time_since_epoch()) : next;
  }

  // Does all that happens at this instant, except for what the policy decides.
  void catch_up() {
    tree_.advance(core::Time{now_});
    fleet_.change_until(now_);
    while (!endings_.empty() && endings_[0].time == now_) end_one();
    while (arrived_ < setup_.jobs.size() && setup_.jobs[arrived_].arrival == now_) admit(arrived_++);
    for (; !leaving_.empty() && std::get<0>(leaving_.top()) == now_; leaving_.pop()) cancel_if_waiting();
    for (; !given_.empty() && given_.top().first == now_; given_.pop()) start_as_given(given_.top().second);
  }

  [[nodiscard]] Task task_of(const Job& job) const {
    Task task = setup_.task_of(job);
    if (setup_.knows_runtimes && task.outlook.estimate.count() == 0) task.outlook.estimate = job.runtime;
    return task;
  }

  void admit(JobId id) {
    if (is_given(id)) return;
    try {
      const Task task = task_of(setup_.jobs[id]);
      core::Job& job = blank_job();
      put(job, id, task);
      result_.runs[id].account = accounts_.leaf_for(setup_.jobs[id].user, *job.line);
      track(id, task);
      if (task.leaves != Duration::max()) leaving_.emplace(std::max(task.leaves, now_), id, &job);
    } catch (const Refused& refusal) {
      result_.skipped.push_back({id, refusal.what()});
    }
  }

  void put(core::Job& job, JobId id, const Task& task) {
    core::Destination to = tree_.route(task.subject, task.outlook);
    tree_.put(job, to.release(),
              {number_of(id, task), task.priority, to.sort_key, task.cost, task.outlook.estimate,
               core::Time{setup_.jobs[id].arrival - task.age}});
  }

  void track(JobId id, const Task& task) {
    const Duration runtime = setup_.jobs[id].runtime;
    const bool is_cut = task.max_runtime > Duration::zero() && task.max_runtime < runtime;
    if (is_cut) detour_of(id).cut = runtime - task.max_runtime;
    if (is_cut || task.is_preemptible)
      progress_[id] = {result_.runtime(id), task.is_preemptible, {task.stops, task.grace}};
    has_preemptible_ = has_preemptible_ || task.is_preemptible;
  }

  Schedule::Detour& detour_of(JobId id) {
    result_.detours.resize(setup_.jobs.size());
    return result_.detours[id];
  }

  void cancel_if_waiting() {
    const auto [time, id, job] = leaving_.top();
    if (result_.runs[id].happened()) return;
    tree_.remove(*job);
    result_.runs[id].account = root_account;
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
      if (!fleet_.empty())
        machine = core::MachineId{task.machine ? *task.machine : fleet_.likeliest_for(to.node())};
      if (!tree_.adopt(job, to.release(), {number_of(id, task), 0, 0, task.cost, task.outlook.estimate},
                       {task.age, task.age}, machine))
        return;
      if (task.is_preemptible) track(id, task);
      note_start(job, machine.value_or(core::MachineId{}));
    } catch (const Refused& refusal) {
      result_.skipped.push_back({id, refusal.what()});
    }
  }

  bool start_one() {
    core::Job* job = tree_.next();
    if (job != nullptr) note_start(*job, {});
    return job != nullptr;
  }

  void start_on_machines() {
    if (tree_.waiting() == 0) return;
    fleet_.offer();
    while (has_idle_worker()) {
      const core::Assignment next = tree_.assign();
      if (next.job == nullptr) break;
      if (tree_.start_on(next)) note_start(*next.job, next.machine);
    }
    tree_.machines().withdraw_all();
  }

  void note_start(core::Job& job, core::MachineId machine) {
    const JobId id = id_of(job);
    if (!fleet_.empty()) fleet_.count_running(result_.machines[id] = static_cast<std::uint32_t>(machine), 1);
    Duration length = setup_.jobs[id].runtime;
    if (const auto tracked = progress_.empty() ? progress_.end() : progress_.find(id);
        tracked != progress_.end()) {
      auto& [left, is_preemptible, terms] = tracked->second;
      length = left;
      terms.machine = machine;
      if (is_preemptible) tree_.allow_stop(job, terms);
    }
    endings_.push_back({now_ + length, starts_++, &job});
    std::ranges::push_heap(endings_, std::greater{});
    Schedule::Run& run = result_.runs[id];
    if (run.happened()) {
      detour_of(id).delay = now_ + length - run.start - result_.runtime(id);
      return result_.pauses.push_back({now_, id, true});
    }
    run.start = now_;
    run.size = machine_.take(*job.line, length);
    result_.by_start.push_back(id);
    if (const core::Job* next = job.line->jobs.first()) fetch_ahead(*next);
    if (result_.by_start.size() % progress_every == 0 && setup_.progress)
      setup_.progress(result_.by_start.size());
  }

  void preempt() {
    const auto free_slots = [&](core::MachineId machine) -> std::optional<std::size_t> {
      const std::size_t most = setup_.max_running > 0 ? setup_.max_running : limits::max_simulated_jobs;
      const std::size_t in_all = most - std::min(most, endings_.size());
      const std::optional<std::size_t> own =
          fleet_.empty() ? in_all : fleet_.free_slots(static_cast<std::size_t>(machine));
      return own ? std::optional{std::min(*own, in_all)} : std::nullopt;
    };
    for (const core::Job* victim : tree_.preempt(free_slots)) {
      const auto ending = std::ranges::find(endings_, victim, &Ending::job);
      const Duration stop = now_ + progress_.at(id_of(*victim)).terms.grace;
      if (stop >= ending->time) continue;
      *ending = {stop, ending->started_as, ending->job, true};
      std::ranges::push_heap(endings_.begin(), ending + 1, std::greater{});
    }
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
    std::ranges::pop_heap(endings_, std::greater{});
    const Ending ending = endings_.back();
    endings_.pop_back();
    core::Job& job = *ending.job;
    const JobId id = id_of(job);
    if (!fleet_.empty()) fleet_.count_running(result_.machines[id], -1);
    if (ending.is_a_stop) return put_back(job);
    tree_.finish(job, core::Time{now_} - job.started());
    result_.by_finish.push_back(id);
    if (!progress_.empty()) progress_.erase(id);
    if (arrived_ < setup_.jobs.size()) unused_.push_back(&job);
  }

  void put_back(core::Job& job) {
    const JobId id = id_of(job);
    const Duration ran = core::Time{now_} - job.started();
    const Duration lost = std::min(ran, setup_.preemption.restart_cost);
    tree_.finish_stopped(job, ran);
    Progress& progress = progress_.at(id);
    Task task = task_of(setup_.jobs[id]);
    const Duration before = is_given(id) && progress.terms.stops == task.stops ? task.age : Duration{};
    progress.left -= ran - before - lost;
    task.outlook.may_borrow =
        task.outlook.may_borrow && progress.terms.stops + 1 < setup_.preemption.max_stops;
    ++progress.terms.stops;
    result_.lost_work += static_cast<double>(lost.count()) * result_.runs[id].size;
    result_.pauses.push_back({now_, id});
    put(job = {}, id, task);
  }

  void sum_up() {
    for (JobId id = 0; tree_.waiting() > 0 && id < setup_.jobs.size(); ++id) {
      const Schedule::Run& run = result_.runs[id];
      if (run.happened() || run.account == root_account) continue;
      result_.skipped.push_back({id, fleet_.empty() ? "it never started, as a shared pool never had room"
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
  Fleet fleet_;
  Machine machine_;
  Accounts accounts_;
  std::vector<Ending> endings_;  // a heap
  Soonest<std::pair<Duration, JobId>> given_;
  Soonest<std::tuple<Duration, JobId, core::Job*>> leaving_;
  std::unordered_map<JobId, Progress> progress_;
  bool has_preemptible_ = false;
  std::size_t starts_ = 0;
  Duration now_{};
  JobId arrived_ = 0;
  Schedule result_;
};

}  // namespace

Schedule schedule(const Setup& setup) { return Loop{setup}.run(); }

}  // namespace fairfeed::sim

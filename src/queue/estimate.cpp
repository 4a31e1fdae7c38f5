#include "queue/estimate.h"

#include <algorithm>
#include <deque>

#include "policy/build.h"
#include "queue/run_times.h"
#include "sim/schedule.h"

namespace fairfeed::queue {
namespace {

constexpr std::int64_t most_streams = 2'000;
constexpr std::size_t most_jobs = 20'000;

// Under aging, each long job that ends may have every stream ranked anew, so that work has a limit of its
// own.
constexpr std::size_t most_agings = 20'000;

// Each step of a simulation offers every machine, so fewer jobs are simulated if there are more than this.
constexpr std::size_t machines_for_most_jobs = 8;

// A job of unknown length runs for this long. A start that comes later than half of it depended on such a
// job.
constexpr Duration unknown_runtime = std::chrono::years{400};

// Simulates the queue's workers and its running jobs, with the first jobs of each stream.
class Forecast {
 public:
  Forecast(const Service& service, const store::JobRecord& job, const store::Placement& placed,
           std::vector<store::StreamRecord> streams)
      : service_(service),
        job_(job),
        placed_(placed),
        streams_(std::move(streams)),
        spec_(service.rules().with_shares(service.configuration().members())) {
    add_machines();
    std::erase_if(streams_, [&](const store::StreamRecord& stream) {
      const auto takes = [&](const sim::MachineSpec& machine) { return fits(stream.need, machine.has); };
      const auto has_handler = [&](const auto& list) {
        return !list || list->has(core::handler_in(stream.need));
      };
      return service_.configuration().is_paused(stream.user, stream.need) ||
             std::ranges::none_of(machines_, takes) || std::ranges::none_of(handler_lists_, has_handler);
    });
    std::vector<JobId> running;
    for (const auto& [id, lease] : service.dispatcher().leases()) {
      if (machine_of_.contains(lease.worker)) running.push_back(id);
    }
    for (const store::JobRecord& other : service.lookup().jobs(running)) add_running(other);
  }

  [[nodiscard]] std::size_t slots() const { return slots_; }
  [[nodiscard]] bool was_cut_off() const { return was_cut_off_; }
  [[nodiscard]] std::size_t affordable_jobs() const {
    return most_jobs * machines_for_most_jobs / std::max(machines_.size(), machines_for_most_jobs);
  }

  // Simulates the first `each` jobs of each stream, and in the job's own stream those that are `ahead` of it.
  Estimate run(std::size_t ahead, std::size_t each) {
    std::vector<Task> tasks = running_;
    add_waiting(ahead, each, tasks);
    std::ranges::sort(tasks, {}, &Task::id);
    const auto own = std::ranges::find(tasks, job_.id, &Task::id);
    if (own == tasks.end()) return {.why_not = "it is about to start, or to be moved"};

    std::vector<sim::Job> jobs;
    std::vector<Duration> starts;
    for (const Task& task : tasks) {
      jobs.push_back({{}, task.runtime, 0, static_cast<std::uint32_t>(jobs.size())});
      starts.emplace_back(task.is_running ? 0 : -1);
    }
    const auto task_of = [&](const sim::Job& simulated) {
      const Task& task = tasks[simulated.source];
      return sim::Task{.subject = &task.subject,
                       .priority = task.priority,
                       .cost = task.cost,
                       .outlook = task.outlook,
                       .age = task.age,
                       .machine = task.machine,
                       .is_preemptible = task.stoppable.has_value(),
                       .stops = task.stoppable.value_or(core::Stoppable{}).stops,
                       .grace = task.stoppable.value_or(core::Stoppable{}).grace};
    };
    const std::array<core::Share, 1> shares{};
    const std::vector<core::Standing> standings = service_.feeder()->tree().standings();
    const sim::Schedule schedule = sim::schedule({.policy = rule_of(policy::build(spec_)),
                                                  .jobs = jobs,
                                                  .task_of = task_of,
                                                  .shares = shares,
                                                  .given_starts = starts,
                                                  .standings = standings,
                                                  .machines = machines_,
                                                  .takers = {core::need_of, spec_.backfill()},
                                                  .preemption = spec_.preemption,
                                                  .last_job = static_cast<sim::JobId>(own - tasks.begin()),
                                                  .most_agings = most_agings});
    was_cut_off_ = schedule.cut_off.has_value();
    return estimate_from(schedule, tasks);
  }

 private:
  struct Task {
    JobId id{};
    core::Subject subject;
    std::int64_t priority = 0;
    core::Cost cost;
    core::Outlook outlook;
    Duration runtime{};
    Duration age{};
    std::size_t machine = 0;
    bool is_running = false;
    bool is_cut = false;  // it is the last job read from a stream that has more
    std::optional<core::Stoppable> stoppable{};
  };

  // While no job needs a resource, workers differ only in their slots, so those that take the same kinds of
  // job are simulated as one machine. Only those that have the job's handler are simulated, and as if each
  // had all their handlers.
  void add_machines() {
    const auto needs_a_resource = [](const Resources& need) {
      return std::ranges::any_of(need, [](const Resources::Item& item) { return !is_kind(item.name); });
    };
    const bool resources_matter = needs_a_resource(placed_.need) ||
                                  std::ranges::any_of(streams_, needs_a_resource, &store::StreamRecord::need);
    std::map<std::string, std::size_t> by_kinds;
    for (const auto& [key, worker] : service_.dispatcher().workers()) {
      if (!worker.takes_jobs(service_.now().steady) || !worker.has_handler_for(placed_.need)) continue;
      handler_lists_.insert(worker.handlers);
      Resources has;
      for (const auto& [name, amount] : worker.capacity.total()) {
        if (resources_matter || is_kind(name)) has.set(name, amount);
      }
      const std::size_t index = needs_a_resource(has)
                                    ? machines_.size()
                                    : by_kinds.try_emplace(to_string(has), machines_.size()).first->second;
      if (index == machines_.size()) machines_.push_back({has});
      machines_[index].slots += worker.slots();
      machine_of_[&worker] = index;
      slots_ += worker.slots();
    }
  }

  void add_running(const store::JobRecord& job) {
    std::optional<store::Placement> found = service_.rules().try_to_place(job);
    if (!found) return;
    const store::Placement& placed = placements_.emplace_back(std::move(*found));
    const Lease& lease = service_.dispatcher().leases().at(job.id);
    const Duration age = service_.now().steady - lease.since;
    running_.push_back({.id = job.id,
                        .subject = {placed.keys, placed.sort, &placed.need},
                        .cost = placed.cost,
                        .outlook = placed.outlook,
                        .runtime = times_.left_of(job, placed, age).value_or(unknown_runtime),
                        .age = age,
                        .machine = machine_of_.at(lease.worker),
                        .is_running = true});
    if (lease.stop) running_.back().runtime = std::clamp(job.grace, Duration{1}, running_.back().runtime);
    if (job.preemptible && !lease.stop) running_.back().stoppable = {job.stops, job.grace};
  }

  // If the policy reads no estimates, that of a stream's first job stands for the whole stream.
  void add_waiting(std::size_t ahead, std::size_t each, std::vector<Task>& tasks) {
    const bool is_stored = job_.id != unstored_job;
    std::vector<feeder::PageWanted> wanted;
    wanted.reserve(streams_.size());
    for (const store::StreamRecord& stream : streams_)
      wanted.push_back({stream.id, {}, (stream.id == job_.stream ? ahead + (is_stored ? 1 : 0) : each) + 1});
    const std::vector<std::vector<feeder::Row>> pages = service_.lookup().pages(wanted);
    std::vector<JobId> firsts;
    for (const std::vector<feeder::Row>& page : pages) {
      if (!page.empty() && !spec_.charges_runtime()) firsts.push_back(page[0].place.job);
    }
    std::map<store::StreamId, Duration> stated;
    for (const store::JobRecord& first : service_.lookup().jobs(firsts))
      stated[first.stream] = stated_estimate(first);

    for (std::size_t line = 0; line < streams_.size(); ++line) {
      const store::StreamRecord& stream = streams_[line];
      const std::size_t count = std::min(wanted[line].limit - 1, pages[line].size());
      for (const feeder::Row& row : std::span{pages[line]}.first(count)) {
        tasks.push_back(waiting(stream, row, stated[stream.id]));
        tasks.back().is_cut =
            &row == &pages[line][count - 1] && pages[line].size() > count && stream.id != job_.stream;
      }
    }
    if (is_stored) return;
    tasks.push_back(
        {job_.id, {placed_.keys, placed_.sort, &placed_.need}, job_.priority, placed_.cost, placed_.outlook});
  }

  // A waiting job of a user with no history is taken to be like everyone's.
  Task waiting(const store::StreamRecord& stream, const feeder::Row& row, Duration stated) {
    const auto& [kind, timeout, since, may_borrow] = row.likeness;
    Task task{row.place.job,
              {stream.keys, row.place.sort, &stream.need},
              row.place.priority,
              row.cost,
              {row.estimate, timeout, kind, service_.rules().may_borrow(stream.keys)}};
    if (since != WallTime{}) task.age = std::max(service_.now().wall - since, Duration{});
    if (last_expected_.stream != &stream || last_expected_.outlook != task.outlook) {
      const Duration usual = mean_runtime(service_.tallies().total()).value_or(unknown_runtime);
      const core::Outlook outlook{row.estimate > Duration::zero() ? row.estimate : stated, timeout, kind};
      last_expected_ = {&stream, task.outlook, times_.of(stream.user, task.subject, outlook).value_or(usual)};
    }
    task.runtime = last_expected_.runtime;
    return task;
  }

  [[nodiscard]] Estimate estimate_from(const sim::Schedule& schedule, std::span<const Task> tasks) const {
    Estimate found;
    std::optional<Duration> start;
    for (const sim::JobId id : schedule.by_start) {
      const Task& task = tasks[id];
      if (task.id == job_.id) {
        start = schedule.runs[id].start;
        break;
      }
      found.jobs_before += task.is_running ? 0 : 1;
      found.is_lower_bound = found.is_lower_bound || task.is_cut;
    }
    if (schedule.cut_off) {
      start = schedule.cut_off;
      found.is_lower_bound = true;
    }
    if (!start) return {.why_not = "it does not start in a simulation of the queue"};
    if (*start < unknown_runtime / 2) {
      found.wait = start;
    } else {
      found.why_not = "it waits for jobs that have no estimate, and whose users have had no job end yet";
    }
    return found;
  }

  struct Expected {
    const store::StreamRecord* stream = nullptr;
    core::Outlook outlook;
    Duration runtime{};
  };

  const Service& service_;
  const store::JobRecord& job_;
  const store::Placement& placed_;
  std::vector<store::StreamRecord> streams_;
  policy::Spec spec_;
  ExpectedTimes times_{service_};
  Expected last_expected_;  // most jobs are like the one before them
  std::vector<sim::MachineSpec> machines_;
  std::map<const WorkerState*, std::size_t> machine_of_;
  std::set<std::shared_ptr<const HandlerList>> handler_lists_;
  std::size_t slots_ = 0;
  bool was_cut_off_ = false;
  std::deque<store::Placement> placements_;
  std::vector<Task> running_;
};

}  // namespace

Estimate estimate_start(const Service& service, const store::JobRecord& job, const store::Placement& placed,
                        std::int64_t ahead) try {
  constexpr const char* too_many = "too many jobs are waiting to simulate them";
  std::vector<store::StreamRecord> streams = service.busy_streams("", most_streams + 1);
  const std::size_t count = std::max<std::size_t>(streams.size(), 1);
  if (std::ssize(streams) > most_streams) return {.why_not = too_many};
  Forecast forecast{service, job, placed, std::move(streams)};
  const auto own = static_cast<std::size_t>(ahead);
  if (own >= forecast.affordable_jobs()) return {.why_not = too_many};

  const std::size_t most_each = std::max<std::size_t>(forecast.affordable_jobs() / count, 1);
  const std::size_t each = std::min(2 * own + forecast.slots() + 2, most_each);
  const Estimate found = forecast.run(own, each);
  const bool may_do_better = found.is_lower_bound && each < most_each && !forecast.was_cut_off();
  return may_do_better ? forecast.run(own, most_each) : found;
} catch (const std::invalid_argument&) {
  // The simulator's clock has run out, which takes hundreds of jobs of unknown length.
  return {.why_not = "many jobs are ahead of it, and no job has ended yet, so there is no run time to go by"};
}

}  // namespace fairfeed::queue

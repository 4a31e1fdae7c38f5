#include "queue/estimate.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "policy/build.h"
#include "sim/schedule.h"
#include "text/numbers.h"

namespace fairfeed::queue {
namespace {

constexpr std::int64_t most_streams = 2'000;
constexpr std::size_t most_jobs = 20'000;

// Simulates the workers that could take the job as one machine, with a slot for each such job that fits.
class Forecast {
 public:
  Forecast(const Service& service, const store::JobRecord& job, const store::Placement& placed,
           Duration usual)
      : service_(service),
        job_(job),
        usual_(usual),
        spec_(service.rules().with_shares(service.configuration().members())) {
    std::set<const WorkerState*> short_of_slots;
    for (const auto& [key, worker] : service.dispatcher().workers()) {
      if (worker.slots() == 0 || !fits(placed.need, worker.capacity.total())) continue;
      auto slots = static_cast<double>(worker.slots());
      for (const auto& [name, amount] : job.need)
        slots = std::min(slots, std::floor(worker.capacity.total()[name] / amount));
      slots_ += static_cast<std::size_t>(slots);
      workers_.push_back(&worker);
      if (static_cast<std::size_t>(slots) == worker.slots()) short_of_slots.insert(&worker);
    }
    std::vector<JobId> competing;
    for (const auto& [id, lease] : service.dispatcher().leases()) {
      const bool is_a_rival = short_of_slots.contains(lease.worker) ||
                              std::ranges::any_of(job.need, [&, &held = lease.need](const auto& item) {
                                return held[item.name] > 0;
                              });
      if (is_a_rival && std::ranges::find(workers_, lease.worker) != workers_.end()) competing.push_back(id);
    }
    for (const store::JobRecord& other : service.lookup().jobs(competing))
      add_running(other, service.now().steady - service.dispatcher().leases().at(other.id).since);
    running_ = tasks_.size();
  }

  [[nodiscard]] std::size_t slots() const { return slots_; }

  Estimate run(const std::vector<store::StreamRecord>& streams, std::size_t ahead, std::size_t each) {
    tasks_.resize(running_);
    std::vector<const store::StreamRecord*> lines;
    std::vector<feeder::PageWanted> wanted;
    for (const store::StreamRecord& stream : streams) {
      if (!competes(stream)) continue;
      lines.push_back(&stream);
      wanted.push_back({stream.id, {}, (stream.id == job_.stream ? ahead + 1 : each) + 1});
    }
    const auto pages = service_.lookup().pages(wanted);
    for (std::size_t line = 0; line < lines.size(); ++line)
      add_waiting(*lines[line], pages[line], wanted[line].limit - 1);
    std::ranges::sort(tasks_, {}, &Task::id);

    std::vector<sim::Job> jobs;
    std::vector<Duration> starts;
    for (const Task& task : tasks_) {
      jobs.push_back({{}, task.runtime, 0, static_cast<std::uint32_t>(jobs.size())});
      starts.emplace_back(task.is_running ? 0 : -1);
    }
    const std::array<core::Share, 1> shares{};
    const std::vector<core::Standing> standings = service_.feeder()->tree().standings();
    const auto task_of = [&](const sim::Job& simulated) {
      const Task& task = tasks_[simulated.source];
      return sim::Task{&task.subject, task.priority, task.cost, task.outlook};
    };
    const sim::Schedule schedule =
        sim::schedule({rule_of(policy::build(spec_)), jobs, task_of, shares, slots_, {}, starts, standings});

    Estimate found{.why_not = "it does not start in a simulation of the queue"};
    for (const sim::JobId id : schedule.by_start) {
      const Task& task = tasks_[id];
      if (task.id == job_.id) {
        found = {schedule.runs[id].start, found.is_lower_bound, found.jobs_before};
        break;
      }
      found.jobs_before += task.is_running ? 0 : 1;
      found.is_lower_bound = found.is_lower_bound || task.is_cut;
    }
    std::ranges::stable_sort(tasks_, std::greater{}, &Task::is_running);
    return found;
  }

 private:
  struct Task {
    JobId id{};
    core::Subject subject;
    std::int64_t priority = 0;
    core::Cost cost;
    core::Outlook outlook;
    Duration runtime{};
    bool is_running = false;
    bool is_cut = false;  // it is the last job read from a stream that has more
  };

  Duration runtime_of(const std::string& user, Duration estimate) {
    if (estimate > Duration::zero()) return estimate;
    const auto [mean, fresh] = means_.try_emplace(user, usual_);
    if (const store::Tally tally = fresh ? service_.tallies().of(user) : store::Tally{}; tally.ran > 0)
      mean->second = tally.service / tally.ran;
    return std::max(mean->second, Duration{1});
  }

  // Adds a running job. It is expected to run on for at least a tenth of its age, even if it is overdue.
  void add_running(const store::JobRecord& job, Duration age) {
    std::optional<store::Placement> placed = service_.rules().try_to_place(job);
    if (!placed) return;
    const Duration left =
        std::max({runtime_of(job.user, placed->outlook.estimate) - age, age / 10, Duration{1}});
    tasks_.push_back({job.id,
                      {keys_.emplace_back(std::move(placed->keys)), placed->sort},
                      0,
                      placed->cost,
                      placed->outlook,
                      left,
                      true});
  }

  [[nodiscard]] bool competes(const store::StreamRecord& stream) const {
    const auto takes = [&](const WorkerState* worker) { return fits(stream.need, worker->capacity.total()); };
    return !service_.configuration().member(stream.user).paused && std::ranges::any_of(workers_, takes);
  }

  void add_waiting(const store::StreamRecord& stream, std::span<const feeder::Row> rows, std::size_t count) {
    for (std::size_t index = 0; index < std::min(count, rows.size()); ++index) {
      const feeder::Row& row = rows[index];
      tasks_.push_back({row.place.job,
                        {stream.keys, row.place.sort},
                        row.place.priority,
                        row.cost,
                        {row.estimate, row.likeness.timeout, row.likeness.kind},
                        runtime_of(stream.user, row.estimate),
                        false,
                        index + 1 == count && rows.size() > count});
    }
  }

  const Service& service_;
  const store::JobRecord& job_;
  Duration usual_;
  policy::Spec spec_;
  std::vector<const WorkerState*> workers_;
  std::size_t slots_ = 0;
  std::vector<Task> tasks_;
  std::size_t running_ = 0;
  std::deque<std::vector<std::string>> keys_;
  std::map<std::string, Duration> means_;
};

}  // namespace

Estimate estimate_start(const Service& service, const store::JobRecord& job, const store::Placement& placed,
                        std::int64_t ahead) {
  const std::vector<store::StreamRecord> streams = service.busy_streams("", most_streams + 1);
  const auto own = static_cast<std::size_t>(ahead);
  if (std::ssize(streams) > most_streams || own >= most_jobs)
    return {.why_not = "too many jobs are waiting to simulate them"};

  const store::Tally total = service.tallies().total();
  const bool blind = total.ran == 0 && placed.outlook.estimate == Duration::zero();
  Forecast forecast{service, job, placed,
                    total.ran > 0 ? total.service / total.ran : std::chrono::seconds{1}};
  if (forecast.slots() == 0) return {.why_not = "no worker can take it"};

  const std::size_t most_each =
      std::max<std::size_t>(most_jobs / std::max<std::size_t>(streams.size(), 1), 1);
  Estimate found = forecast.run(streams, own, std::min(2 * own + forecast.slots() + 2, most_each));
  if (found.is_lower_bound) found = forecast.run(streams, own, most_each);
  if (blind && found.wait > Duration::zero())
    return {{},
            found.is_lower_bound,
            found.jobs_before,
            "no job has ended yet, so there is no run time to go by"};
  return found;
}

}  // namespace fairfeed::queue

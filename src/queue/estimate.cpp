#include "queue/estimate.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "policy/build.h"
#include "sim/schedule.h"
#include "store/lines.h"
#include "text/numbers.h"

namespace fairfeed::queue {
namespace {

constexpr std::int64_t most_streams = 2'000;
constexpr std::size_t most_jobs = 20'000;

// The workers that could take the job are one machine, with as many seats as there is room for jobs like it.
class Forecast {
 public:
  Forecast(const Engine& engine, const store::JobRecord& job, const store::Placed& placed, Duration usual)
      : engine_(engine), job_(job), usual_(usual), spec_(engine.rules().with_shares(engine.members())) {
    std::set<const Station*> short_of_seats;
    for (const auto& [key, station] : engine.crew.stations()) {
      if (station.seats() == 0 || !fits(placed.need, station.capacity.total())) continue;
      auto seats = static_cast<double>(station.seats());
      for (const auto& [name, amount] : job.need)
        seats = std::min(seats, std::floor(station.capacity.total()[name] / amount));
      seats_ += static_cast<std::size_t>(seats);
      stations_.push_back(&station);
      if (static_cast<std::size_t>(seats) == station.seats()) short_of_seats.insert(&station);
    }
    std::vector<JobId> competing;
    for (const auto& [id, lease] : engine.crew.leases()) {
      const bool is_a_rival = short_of_seats.contains(lease.station) ||
                              std::ranges::any_of(job.need, [&, &held = lease.need](const auto& item) {
                                return held[item.name] > 0;
                              });
      if (is_a_rival && std::ranges::find(stations_, lease.station) != stations_.end())
        competing.push_back(id);
    }
    for (const store::JobRecord& other : engine.lookup.jobs(competing))
      add_running(other, engine.now().steady - engine.crew.leases().at(other.id).since);
    running_ = tasks_.size();
  }

  [[nodiscard]] std::size_t seats() const { return seats_; }

  Estimate run(const std::vector<store::StreamRecord>& streams, std::size_t ahead, std::size_t each) {
    tasks_.resize(running_);
    std::vector<const store::StreamRecord*> lines;
    std::vector<feeder::PageWanted> wanted;
    for (const store::StreamRecord& stream : streams) {
      if (!competes(stream)) continue;
      lines.push_back(&stream);
      wanted.push_back({stream.id, {}, (stream.id == job_.stream ? ahead + 1 : each) + 1});
    }
    const auto pages = store::read_pages(engine_.writer.database(), wanted);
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
    const std::vector<core::Standing> standings = engine_.feeder()->tree().standings();
    const auto task_of = [&](const sim::Job& simulated) {
      const Task& task = tasks_[simulated.source];
      return sim::Task{&task.subject, task.priority, task.cost, task.estimate};
    };
    const sim::Schedule schedule =
        sim::schedule({rule_of(policy::build(spec_)), jobs, task_of, shares, seats_, {}, starts, standings});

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
    Duration estimate{};
    Duration runtime{};
    bool is_running = false;
    bool is_cut = false;  // the last that was read of a longer line
  };

  Duration runtime_of(const std::string& user, Duration estimate) {
    if (estimate > Duration::zero()) return estimate;
    const auto [mean, fresh] = means_.try_emplace(user, usual_);
    if (const store::Tally tally = fresh ? engine_.writer.tallies().of(user) : store::Tally{}; tally.ran > 0)
      mean->second = tally.service / tally.ran;
    return std::max(mean->second, Duration{1});
  }

  // One that has outrun its time is given a tenth of its age more.
  void add_running(const store::JobRecord& job, Duration age) {
    std::optional<store::Placed> placed = engine_.rules().try_to_place(job);
    if (!placed) return;
    const Duration left = std::max({runtime_of(job.user, placed->estimate) - age, age / 10, Duration{1}});
    tasks_.push_back({job.id,
                      {keys_.emplace_back(std::move(placed->keys)), placed->sort},
                      0,
                      placed->cost,
                      placed->estimate,
                      left,
                      true});
  }

  [[nodiscard]] bool competes(const store::StreamRecord& stream) const {
    const auto takes = [&](const Station* station) { return fits(stream.need, station->capacity.total()); };
    return !engine_.member(stream.user).paused && std::ranges::any_of(stations_, takes);
  }

  void add_waiting(const store::StreamRecord& stream, std::span<const feeder::Row> rows, std::size_t count) {
    for (std::size_t index = 0; index < std::min(count, rows.size()); ++index) {
      const feeder::Row& row = rows[index];
      tasks_.push_back({row.place.job,
                        {stream.keys, row.place.sort},
                        row.place.priority,
                        row.cost,
                        row.estimate,
                        runtime_of(stream.user, row.estimate),
                        false,
                        index + 1 == count && rows.size() > count});
    }
  }

  const Engine& engine_;
  const store::JobRecord& job_;
  Duration usual_;
  policy::Spec spec_;
  std::vector<const Station*> stations_;
  std::size_t seats_ = 0;
  std::vector<Task> tasks_;
  std::size_t running_ = 0;
  std::deque<std::vector<std::string>> keys_;
  std::map<std::string, Duration> means_;
};

}  // namespace

Estimate estimate_start(const Engine& engine, const store::JobRecord& job, const store::Placed& placed,
                        std::int64_t ahead) {
  const std::vector<store::StreamRecord> streams =
      engine.lookup.streams(engine.writer.grouping(), "", most_streams + 1);
  const auto own = static_cast<std::size_t>(ahead);
  if (std::ssize(streams) > most_streams || own >= most_jobs)
    return {.why_not = "too many jobs are waiting to simulate them"};

  const store::Tally total = engine.writer.tallies().total();
  const bool blind = total.ran == 0 && placed.estimate == Duration::zero();
  Forecast forecast{engine, job, placed, total.ran > 0 ? total.service / total.ran : std::chrono::seconds{1}};
  if (forecast.seats() == 0) return {.why_not = "no worker can take it"};

  const std::size_t most_each =
      std::max<std::size_t>(most_jobs / std::max<std::size_t>(streams.size(), 1), 1);
  Estimate found = forecast.run(streams, own, std::min(2 * own + forecast.seats() + 2, most_each));
  if (found.is_lower_bound) found = forecast.run(streams, own, most_each);
  if (blind && found.wait > Duration::zero())
    return {{},
            found.is_lower_bound,
            found.jobs_before,
            "no job has ended yet, so there is no run time to go by"};
  return found;
}

}  // namespace fairfeed::queue

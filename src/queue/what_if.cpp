#include "queue/what_if.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "policy/build.h"
#include "report/page.h"
#include "text/display.h"
#include "text/numbers.h"

namespace fairfeed::queue {
namespace {

struct Ran {
  store::JobRecord job;
  Duration start;
  Duration length;
};

std::vector<Ran> latest_runs(const Engine& engine, WallTime since, JobId after) {
  std::vector<Ran> runs;
  engine.lookup.history(since, after, [&](const store::JobRecord& job, WallTime started, Duration length) {
    runs.push_back({job, started.time_since_epoch(), length});
    runs.back().job.command = job.command.substr(0, limits::max_name_bytes);
    runs.back().job.command.shrink_to_fit();
  });
  if (runs.empty())
    throw Refusal(Fault::conflict, "no job has run to its end in that time, so there is nothing to replay");
  return runs;
}

// The workers are taken to have had the most of each thing that was ever in use at once.
Resources machine_for(const std::vector<Ran>& runs) {
  std::map<std::string, std::vector<Use>> uses;
  for (const Ran& run : runs) {
    for (const auto& [name, amount] : run.job.need) uses[name].push_back({run.start, run.length, amount});
  }
  Resources machine;
  for (const auto& [name, all] : uses) machine.set(name, most_at_once(all));
  return machine;
}

// A policy's own limit of a resource stands for the workers'.
policy::Spec on_machine(policy::Spec spec, const Resources& machine) {
  const std::set<std::string> limited = spec.resources();
  for (const auto& [name, amount] : machine) {
    if (limited.contains(name)) continue;
    spec.nodes.at(spec.root).limit.capacity.set(name, amount);
    spec.demand.set(name, 0);
  }
  return spec;
}

// The jobs that have a place under both policies.
class Past {
 public:
  Past(const Engine& engine, const Rules& other, WallTime since) : engine_(engine) {
    const JobId after = engine.lookup.before_latest_attempts(limits::max_replayed_attempts);
    const std::vector<Ran> runs = latest_runs(engine, since, after);
    is_cut_ = after != JobId{};
    machine_ = machine_for(runs);
    specs_ = {on_machine(engine.rules().with_shares(engine.members()), machine_),
              on_machine(other.with_shares(engine.members()), machine_)};
    const std::array classifiers{policy::Classifier{specs_[0]}, policy::Classifier{specs_[1]}};
    std::vector<Use> seats;
    for (const Ran& run : runs) {
      seats.push_back({run.start, run.length});
      add(run, classifiers);
    }
    if (jobs_.empty())
      throw Refusal(Fault::conflict, "under that policy none of these jobs could run: " + why_unplaced_);
    workers_ = static_cast<std::size_t>(most_at_once(seats));
    sim::sort_by_arrival(jobs_);
    const Duration origin = jobs_.front().arrival;
    for (sim::Job& job : jobs_) job.arrival -= origin;
  }

  [[nodiscard]] std::string compare() const {
    report::Results results{
        .trace = "history", .users = {names_.begin(), names_.end()}, .remarks = remarks()};
    report::Page page{jobs_, names_.size()};
    for (const std::size_t which : {0U, 1U}) {
      const sim::Schedule schedule = replay(which);
      const char* name = which == 0 ? "in force" : "edited";
      results.policies.push_back({name, name, sim::measure(schedule)});
      page.add(schedule);
    }
    return page.data_of(results);
  }

 private:
  struct Placings {
    std::int64_t priority = 0;
    std::array<policy::Classified, 2> under;
  };

  void add(const Ran& run, const std::array<policy::Classifier, 2>& classifiers) {
    const policy::JobLabels labels = labels_of(run.job);
    try {
      placings_.push_back(
          {run.job.priority, {classifiers[0].classify(labels), classifiers[1].classify(labels)}});
    } catch (const std::invalid_argument& error) {
      if (unplaced_++ == 0) why_unplaced_ = text::printable(error.what());
      return;
    }
    const auto [user, is_new] = ids_.try_emplace(run.job.user, static_cast<sim::UserId>(names_.size()));
    if (is_new) names_.push_back(run.job.user);
    jobs_.push_back({run.job.ready().time_since_epoch(), run.length, user->second,
                     static_cast<std::uint32_t>(jobs_.size())});
  }

  [[nodiscard]] sim::Schedule replay(std::size_t which) const {
    std::vector<core::Subject> subjects;
    subjects.reserve(placings_.size());
    for (const Placings& job : placings_)
      subjects.push_back({job.under.at(which).keys, job.under.at(which).sort});
    std::vector<core::Share> shares;
    shares.reserve(names_.size());
    for (const std::string& user : names_) shares.emplace_back(engine_.member(user).share.value_or(1));
    const bool runtime_will_do = specs_.at(which).backfills_by_estimate();
    const auto task_of = [&](const sim::Job& job) {
      const policy::Classified& placed = placings_[job.source].under.at(which);
      return sim::Task{&subjects[job.source], placings_[job.source].priority, placed.cost,
                       runtime_will_do && placed.estimate.count() == 0 ? job.runtime : placed.estimate};
    };
    return sim::schedule({rule_of(policy::build(specs_.at(which))), jobs_, task_of, shares, workers_});
  }

  [[nodiscard]] std::vector<report::Remark> remarks() const {
    std::vector<report::Remark> all{
        {.text = fmt::format("On {}{}, the most that were busy at once.",
                             text::format_count(static_cast<std::int64_t>(workers_), "worker"),
                             machine_.empty() ? "" : " with " + text::printable(to_string(machine_)))}};
    if (is_cut_)
      all.push_back({.text = "These are the newest; `fairfeed simulate --from-queue` replays all."});
    if (unplaced_ > 0) {
      all.push_back({.text = fmt::format("Left out {} with no place under one of the policies: {}.",
                                         text::format_count(unplaced_, "job"), why_unplaced_)});
    }
    return all;
  }

  const Engine& engine_;
  std::array<policy::Spec, 2> specs_;
  Resources machine_;
  std::size_t workers_ = 1;
  std::vector<sim::Job> jobs_;
  std::vector<Placings> placings_;  // by sim::Job::source
  std::map<std::string, sim::UserId> ids_;
  std::vector<std::string> names_;
  std::int64_t unplaced_ = 0;
  std::string why_unplaced_;
  bool is_cut_ = false;
};

}  // namespace

std::string replay_beside(const Engine& engine, const Rules& other, WallTime since) {
  return Past{engine, other, since}.compare();
}

// A start and a length are by different clocks, so a run may seem to overlap the next on its seat.
double most_at_once(const std::vector<Use>& uses) {
  std::vector<std::pair<Duration, double>> changes;
  double most = 0;
  for (const auto& [start, length, amount] : uses) {
    const Duration slack = std::min<Duration>(length / 10, std::chrono::milliseconds{20});
    changes.insert(changes.end(), {{start, amount}, {start + length - slack, -amount}});
    most = std::max(most, amount);
  }
  std::ranges::sort(changes);
  double held = 0;
  for (const auto& [time, change] : changes) most = std::max(most, held += change);
  return most;
}

}  // namespace fairfeed::queue

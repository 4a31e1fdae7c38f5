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

// The jobs that have a place under both policies.
class Past {
 public:
  Past(const Engine& engine, const Rules& other, WallTime since)
      : engine_(engine), rules_{&engine.rules(), &other} {
    const JobId after = engine.lookup.before_latest_attempts(limits::max_replayed_attempts);
    engine.lookup.history(since, after, [&](const store::JobRecord& job, WallTime started, Duration ran) {
      add(job, started, ran);
    });
    if (jobs_.empty())
      throw Refusal(Fault::conflict,
                    unplaced_ > 0 ? "under that policy none of these jobs could run: " + why_unplaced_
                                  : "no job has run to its end in that time, so there is nothing to replay");
    sim::sort_by_arrival(jobs_);
    const Duration origin = jobs_.front().arrival;
    for (sim::Job& job : jobs_) job.arrival -= origin;
    workers_ = most_at_once(runs_);
    is_cut_ = after != JobId{};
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
  struct Ran {
    std::int64_t priority = 0;
    std::array<store::Placed, 2> placed;
  };

  void add(const store::JobRecord& job, WallTime started, Duration ran) {
    runs_.emplace_back(started.time_since_epoch(), ran);
    try {
      placings_.push_back({job.priority, {rules_[0]->place(job), rules_[1]->place(job)}});
    } catch (const std::invalid_argument& error) {
      if (unplaced_++ == 0) why_unplaced_ = text::printable(error.what());
      return;
    }
    const auto [user, is_new] = ids_.try_emplace(job.user, static_cast<sim::UserId>(names_.size()));
    if (is_new) names_.push_back(job.user);
    jobs_.push_back(
        {job.ready().time_since_epoch(), ran, user->second, static_cast<std::uint32_t>(jobs_.size())});
  }

  [[nodiscard]] sim::Schedule replay(std::size_t which) const {
    const policy::Spec spec = rules_.at(which)->with_shares(engine_.members());
    std::vector<core::Subject> subjects;
    subjects.reserve(placings_.size());
    for (const Ran& job : placings_)
      subjects.push_back({job.placed.at(which).keys, job.placed.at(which).sort});
    std::vector<core::Share> shares;
    shares.reserve(names_.size());
    for (const std::string& user : names_) shares.emplace_back(engine_.member(user).share.value_or(1));
    const bool runtime_will_do = spec.backfills_by_estimate();
    const auto task_of = [&](const sim::Job& job) {
      const store::Placed& placed = placings_[job.source].placed.at(which);
      return sim::Task{&subjects[job.source], placings_[job.source].priority, placed.cost,
                       runtime_will_do && placed.estimate.count() == 0 ? job.runtime : placed.estimate};
    };
    return sim::schedule({rule_of(policy::build(spec)), jobs_, task_of, shares, workers_});
  }

  [[nodiscard]] std::vector<report::Remark> remarks() const {
    std::vector<report::Remark> all{
        {.text = fmt::format("On {}, the most that were busy at once.",
                             text::format_count(static_cast<std::int64_t>(workers_), "worker"))}};
    if (is_cut_)
      all.push_back({.text = "These are the latest jobs; `fairfeed simulate --from-queue` replays all."});
    if (unplaced_ > 0) {
      all.push_back({.text = fmt::format("Left out {} with no place under one of the policies: {}.",
                                         text::format_count(unplaced_, "job"), why_unplaced_)});
    }
    return all;
  }

  const Engine& engine_;
  std::array<const Rules*, 2> rules_;
  std::vector<sim::Job> jobs_;
  std::vector<Ran> placings_;  // by sim::Job::source
  std::vector<std::pair<Duration, Duration>> runs_;
  std::map<std::string, sim::UserId> ids_;
  std::vector<std::string> names_;
  std::size_t workers_ = 1;
  std::int64_t unplaced_ = 0;
  std::string why_unplaced_;
  bool is_cut_ = false;
};

}  // namespace

std::string replay_beside(const Engine& engine, const Rules& other, WallTime since) {
  return Past{engine, other, since}.compare();
}

std::size_t most_at_once(const std::vector<std::pair<Duration, Duration>>& runs) {
  std::vector<std::pair<Duration, int>> changes;
  for (const auto& [start, ran] : runs) changes.insert(changes.end(), {{start, 1}, {start + ran, -1}});
  std::ranges::sort(changes);
  int running = 0;
  int most = 1;
  for (const auto& [time, change] : changes) most = std::max(most, running += change);
  return static_cast<std::size_t>(most);
}

}  // namespace fairfeed::queue

// Stopping jobs, borrowing and max_runtime, in the core under the simulator.
#include <map>
#include <random>

#include <gmock/gmock.h>

#include "policy/build.h"
#include "policy/classifier.h"
#include "policy/read.h"
#include "sim/metrics.h"

namespace fairfeed::sim {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

struct Work {
  UserId user = 0;
  int gpus = 1;
  Duration runtime{};
  Duration arrival{};
  bool is_preemptible = true;
  Duration grace{};
};

const std::string balanced = "root = 'users'\n" + std::string{policy::built_in_text("balanced").value_or("")};
const std::string fair = "root = 'users'\n" + std::string{policy::built_in_text("fair").value_or("")};
const std::string capped = "each = 'user'\n[node.user]\nlimit = { gpus = 2 }\n";
const std::string lending = capped + "borrow = true\n";

// Runs jobs, which are in the order of their arrivals, on machines with these numbers of GPUs.
class Lab {
 public:
  Lab(const std::string& text, const std::vector<int>& machines, std::vector<Work> work)
      : work_(std::move(work)), spec_(policy::read_policy("test", text)) {
    std::vector<MachineSpec> specs;
    specs.reserve(machines.size());
    for (const int gpus : machines) specs.push_back({{{"gpus", static_cast<double>(gpus)}}});
    for (const Work& one : work_) {
      jobs_.push_back({one.arrival, one.runtime, one.user, static_cast<std::uint32_t>(jobs_.size())});
    }
    const std::vector<core::Share> shares(8);
    result = schedule({.policy = rule_of(policy::build(spec_)),
                       .jobs = jobs_,
                       .task_of = [this](const Job& job) { return task_of(work_[job.source]); },
                       .shares = shares,
                       .knows_runtimes = true,
                       .machines = specs,
                       .takers = {machines.empty() ? nullptr : core::need_of, spec_.backfill()},
                       .preemption = spec_.preemption});
  }

  [[nodiscard]] Duration start(JobId job) const { return result.runs[job].start; }

  /// Returns the times at which a job started and stopped running, in pairs.
  [[nodiscard]] std::vector<Duration> times(JobId job) const {
    std::vector<Duration> all{start(job)};
    for (const Schedule::Pause& pause : result.pauses) {
      if (pause.job == job) all.push_back(pause.time);
    }
    all.push_back(result.finish(job));
    return all;
  }

  /// Returns the most GPUs that were in use at once from `from` to `to`, by the jobs that `counts` accepts.
  template <class Counts>
  [[nodiscard]] int most_held(Counts counts, Duration from = {}, Duration to = Duration::max()) const {
    std::map<Duration, int> changes{{from, 0}};
    for (JobId job = 0; job < work_.size(); ++job) {
      int sign = -1;
      for (const Duration time : times(job))
        changes[time] += (sign = -sign) * (counts(work_[job]) ? work_[job].gpus : 0);
    }
    int held = 0;
    int most = 0;
    for (const auto& [time, change] : changes) {
      held += change;
      if (time >= from && time <= to) most = std::max(most, held);
    }
    return most;
  }

  [[nodiscard]] int held_by(UserId user, Duration time) const {
    return most_held([&](const Work& one) { return one.user == user; }, time, time);
  }

  Schedule result;

 private:
  Task task_of(const Work& one) {
    const auto label = [&](std::string_view name) -> std::string {
      if (name == "user") return std::to_string(one.user);
      if (name == "team") return std::to_string(one.user % 2);
      return name == "gpus" ? std::to_string(one.gpus) : "";
    };
    placed_ = policy::Classifier{spec_}.classify({label, text::DecimalMark::point, one.is_preemptible});
    need_ = {{"gpus", static_cast<double>(one.gpus)}};
    subject_ = {placed_.keys, 0, &need_};
    return {.subject = &subject_,
            .outlook = placed_.outlook,
            .max_runtime = placed_.max_runtime,
            .is_preemptible = one.is_preemptible,
            .grace = one.grace};
  }

  std::vector<Work> work_;
  policy::Spec spec_;
  std::vector<Job> jobs_;
  policy::Classified placed_;
  Resources need_;
  core::Subject subject_;
};

std::vector<Work> then(std::vector<Work> first, std::size_t count, const Work& more) {
  first.insert(first.end(), count, more);
  return first;
}

TEST(Preemption, ANewcomerGetsHalfOfAFullMachineAndTheStoppedJobsGoOnLater) {
  for (const std::string& text : {balanced, fair}) {
    const Lab lab{text, {4}, then(then({}, 8, {0, 1, 72h}), 4, {1, 1, 24h, 1h})};
    EXPECT_EQ(lab.start(8), 1h + 10s);
    for (const Duration time : {2h, 12h, 24h}) EXPECT_EQ(lab.held_by(1, time), 2);
    EXPECT_EQ(lab.times(3)[1], 1h + 10s) << "the youngest is stopped";
    EXPECT_LT(lab.times(3)[2], lab.start(4)) << "it keeps its place";
    EXPECT_GT(lab.times(0)[1], 25h);
  }
}

TEST(Preemption, OnlyAPreemptibleJobIsStoppedAndOnlyWhereUsersHaveShares) {
  const Work newcomer{1, 1, 1h, 1h};
  EXPECT_EQ(Lab(balanced, {4}, then(then({}, 4, {0, 1, 72h, 0s, false}), 1, newcomer)).start(4), 72h);
  EXPECT_EQ(Lab("[node.all]", {4}, then(then({}, 4, {0, 1, 72h}), 1, newcomer)).start(4), 72h);
}

TEST(Preemption, NothingIsStoppedForAJobThatSoonFindsRoomAnyway) {
  const Lab lab{balanced, {4}, then(then(then({}, 3, {0, 1, 72h}), 1, {2, 1, 1h + 5s}), 1, {1, 1, 1h, 1h})};
  EXPECT_EQ(lab.start(4), 1h + 5s);
  EXPECT_TRUE(lab.result.pauses.empty());
}

TEST(Preemption, AWideJobGivesWayToANarrowOneOnlyAfterRunningForLonger) {
  const Lab lab{balanced, {4}, {{0, 4, 72h}, {1, 1, 10min, 1h}}};
  EXPECT_GE(lab.start(1), 3h);
  EXPECT_LT(lab.start(1), 4h + 30min);
  EXPECT_EQ(Lab(balanced, {4}, {{0, 4, 72h}, {1, 1, 10min, 5h}}).start(1), 5h + 10s);
}

TEST(Preemption, TheRoomIsKeptWhileTheVictimsEndOneByOne) {
  std::vector<Work> work = then(then({}, 3, {0, 1, 72h, 0s, true, 10min}), 1, {0, 1, 72h, 0s, true, 1s});
  work = then(then(work, 1, {1, 2, 1h, 1h}), 3, {2, 1, 5h, 1h + 1min, false});
  const Lab lab{fair, {4}, work};
  EXPECT_THAT(std::vector({lab.times(3)[1], lab.times(2)[1]}), ElementsAre(1h + 11s, 1h + 10min + 10s));
  EXPECT_EQ(lab.start(4), 1h + 10min + 10s);
}

TEST(Preemption, AUserWithAMonthOfHistoryKeepsAQuarterAgainstAFlood) {
  const Lab lab{balanced, {16}, then(then({}, 200, {0, 1, 100h}), 2'000, {1, 1, 1h, 730h})};
  EXPECT_GE(lab.held_by(1, 731h), 6);
  for (Duration time = 730h; time < 850h; time += 7h) EXPECT_GE(lab.held_by(0, time), 4);
}

TEST(Preemption, AJobBorrowsOnlyIdleMachinesAndGivesThemBack) {
  const std::vector<Work> work = then(then({}, 8, {0, 1, 72h}), 4, {1, 1, 5h, 1h, false});
  EXPECT_EQ(Lab(balanced + capped, {4, 4}, work).held_by(0, 30min), 2);
  const Lab lab{balanced + lending, {4, 4}, work};
  EXPECT_THAT(
      std::vector({lab.held_by(0, 30min), lab.held_by(0, 2h), lab.held_by(0, 7h), lab.held_by(0, 12h)}),
      ElementsAre(8, 6, 6, 8));
  EXPECT_EQ(lab.held_by(1, 2h), 2) << "a job that is not preemptible stays within the cap";
}

TEST(Preemption, NothingIsLentWhileItCouldNotBeTakenBack) {
  const std::string allowance = fair + lending + "[preemption]\nmax_lost = ";
  EXPECT_EQ(Lab(allowance + "0", {4}, then({}, 4, {0, 1, 72h})).held_by(0, 1h), 2);

  // Two stops, with half an hour's grace, cost 16 minutes of the machine. 86 seconds had been saved up, and
  // lending needs 43. Half of the machine stays busy, with jobs that cannot be stopped, and earns a
  // thousandth of its time. So that takes 21 days.
  const std::vector<Work> work =
      then(then(then({}, 2, {0, 1, 2'000h, 0s, false}), 2, {0, 1, 72h, 1s, true, 30min}), 1,
           {1, 2, 1h, 1h, false});
  const Lab lab{allowance + "0.001", {4}, work};
  EXPECT_EQ(lab.start(4), 1h + 10s + 30min);
  EXPECT_EQ(lab.held_by(0, 21 * 24h), 2);
  EXPECT_EQ(lab.held_by(0, 21 * 24h + 6h), 4);
}

TEST(Preemption, ASimulationEndsThoughItsAllowanceIsOverdrawn) {
  const Lab lab{fair + "[preemption]\nmax_lost = 0.0001",
                {4},
                then(then(then({}, 4, {0, 1, 2h, 0s, true, 30min}), 1, {1, 2, 1h, 1h}), 1, {2, 5, 1h, 2h})};
  EXPECT_EQ(measure(lab.result).stops, 2);
  EXPECT_EQ(lab.result.skipped.size(), 1);
}

TEST(Preemption, AUsersOwnBorrowersDoNotHoldUpTheirOtherJobs) {
  const Lab lab{
      fair + lending, {4}, then(then(then({}, 2, {0, 1, 30min}), 4, {0, 1, 72h}), 1, {0, 1, 1h, 1h, false})};
  EXPECT_EQ(lab.held_by(0, 45min), 4);
  EXPECT_EQ(lab.start(6), 72h + 30min) << "two of the long jobs count against the cap";
  const Lab freed{
      fair + lending, {4}, then(then(then({}, 2, {0, 1, 30min}), 2, {0, 1, 72h}), 1, {0, 2, 1h, 1h, false})};
  EXPECT_EQ(freed.start(4), 1h);
}

TEST(Preemption, ABorrowerLeavesAMachineThatIsKeptForAWideJob) {
  const std::string wide = "each = 'user'\n[node.user]\nlimit = { gpus = 4 }\nborrow = true\n";
  const std::vector<Work> work{
      {0, 4, 9h, 0s, false}, {1, 1, 2h, 1s, false}, {2, 4, 1h, 2s, false}, {0, 1, 9h, 3s}};
  const Lab lab{fair + wide, {4, 4}, work};
  EXPECT_EQ(lab.start(2), 2h + 1s);
  EXPECT_EQ(lab.start(3), 3h + 1s);
}

TEST(Preemption, MaxRuntimeEndsAJob) {
  const Lab lab{balanced + "max_runtime = '2h'", {1}, {{0, 1, 5h}, {0, 1, 1h, 1s}}};
  EXPECT_THAT(lab.times(1), ElementsAre(2h, 3h));
  EXPECT_EQ(measure(lab.result).cut, 1);
}

TEST(Preemption, KeepsItsBoundsOnRandomHistories) {
  const std::string teams = R"(root = 'teams'
    node.teams = { order = 'fair_share', by = 'team', charge = 'work', limit = { gpus = 8 }, each = 'users' }
    [node.users]
    order = 'drf'
    by = 'user'
    limit = { gpus = 6 }
    backfill = 'off'
  )";
  const std::vector<std::pair<std::string, std::vector<int>>> labs{
      {balanced, {4, 4}},
      {fair, {4, 2, 2}},
      {balanced + lending, {4, 4}},
      {balanced + "limit = { gpus = 8 }\n" + lending, {}},
      {teams, {4, 4}},
      {teams + lending, {}}};
  std::size_t all_stops = 0;
  for (std::uint32_t seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    const auto& [text, machines] = labs[seed % labs.size()];
    std::mt19937 random{seed};
    std::vector<Work> work;
    for (Duration arrival{}; work.size() < 150; arrival += 1s * (random() % 4 == 0 ? random() % 5'000 : 0)) {
      work.push_back({static_cast<UserId>(random() % (1 + random() % 6)), static_cast<int>(1 + random() % 2),
                      1s * (1 + random() % (100U << random() % 9)), arrival, random() % 4 > 0,
                      1s * (random() % 3 * 20)});
    }
    const Lab lab{text + "\n[preemption]\nmax_stops = 2\nmin_runtime_wide = 0\nmax_lost = 0.002", machines,
                  work};
    ASSERT_EQ(lab.result.by_finish.size(), work.size());
    EXPECT_LE(lab.most_held([](const Work&) { return true; }), 8);
    for (UserId user = 0; user < 6 && text.ends_with(lending); ++user)
      EXPECT_LE(lab.most_held([&](const Work& one) { return one.user == user && !one.is_preemptible; }), 2);

    double gpu_time = 0;
    for (JobId job = 0; job < work.size(); ++job) {
      const std::vector<Duration> times = lab.times(job);
      EXPECT_LE(times.size(), work[job].is_preemptible ? 6U : 2U);
      for (std::size_t stop = 1; stop + 1 < times.size(); stop += 2)
        EXPECT_GE(times[stop] - times[stop - 1], 1min);
      gpu_time += work[job].gpus * std::chrono::duration<double>{work[job].runtime}.count();
    }
    const Metrics metrics = measure(lab.result);
    const double saved_up = 0.002 * 86'400 * 8;
    const double overdraft = 8 * 120;
    EXPECT_LE(metrics.lost_work * gpu_time, 0.002 * 1.01 * gpu_time + saved_up + overdraft);
    all_stops += metrics.stops;
  }
  EXPECT_GT(all_stops, 1'000);
}

}  // namespace
}  // namespace fairfeed::sim

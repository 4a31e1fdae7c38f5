// The guarantees of the policy `balanced`, on a driven clock.
#include <cmath>
#include <map>
#include <random>

#include <gtest/gtest.h>

#include "fairfeed/scheduler.h"
#include "support/scale.h"

namespace fairfeed::test {
namespace {

using Seconds = std::chrono::duration<double>;
constexpr double hour = 3'600;
constexpr double week = 7 * 24 * hour;

struct Work {
  std::string user;
  double seconds = 1;
  int gpus = 1;
  double estimate = 0;  // as a multiple of `seconds`
  bool varies = false;  // whether each run time is drawn from an exponential distribution with that mean
  std::uint64_t kind = 0;
};

class Cluster {
 public:
  explicit Cluster(int gpus, const std::map<std::string, double>& shares = {}, unsigned seed = 1)
      : random_(seed),
        tasks_(resource_managed(fair_share(&Work::user, with(shares)), Pool{{"gpus", gpus}}, &Work::gpus,
                                Backfill::easy()),
               {.clock = [this] { return now_; }}) {}

  void put(const Work& task, int count = 1) {
    const Terms terms{.estimate = std::chrono::round<Clock::duration>(Seconds{task.seconds * task.estimate}),
                      .kind = task.kind};
    for (int i = 0; i < count; ++i) tasks_.put(task, terms);
  }

  /// From now on, the user gets another such task whenever one of theirs starts.
  void flood(const Work& task, int queued = 20) {
    floods_[task.user] = task;
    put(task, queued);
  }
  void end_flood(const std::string& user) { floods_.erase(user); }

  void run_for(double seconds) {
    const Clock::time_point end = now_ + std::chrono::round<Clock::duration>(Seconds{seconds});
    while (now_ < end) step(end);
  }

  /// Returns the first letter of the user of each of the next tasks that start.
  std::string next_starts(std::size_t count) {
    for (order.clear(); order.size() < count;) step(Clock::time_point::max());
    return order.substr(0, count);
  }

  [[nodiscard]] std::vector<NodeState> snapshot() const { return tasks_.snapshot(); }
  [[nodiscard]] double part_of(const std::string& user) {
    double all = 0;
    for (const auto& [name, amount] : work) all += amount;
    return work[user] / all;
  }

  std::map<std::string, double> work;  // the GPU-seconds that each user has had
  std::map<std::string, int> held;
  std::string order;

 private:
  static FairShareOptions with(const std::map<std::string, double>& shares) {
    FairShareOptions options = FairShareOptions::balanced();
    options.shares = shares;
    return options;
  }

  void step(Clock::time_point end) {
    while (std::optional<Lease<Work>> lease = tasks_.next()) {
      const Work task = lease->task();
      const double factor = task.varies ? std::exponential_distribution{}(random_) : 1;
      running_.emplace(now_ + std::chrono::ceil<std::chrono::microseconds>(Seconds{task.seconds * factor}),
                       std::move(*lease));
      held[task.user] += task.gpus;
      order += task.user[0];
      if (floods_.contains(task.user)) put(floods_[task.user]);
    }
    Clock::time_point next = std::min(end, tasks_.next_token().value_or(end));
    if (!running_.empty()) next = std::min(next, running_.begin()->first);
    for (const auto& [user, gpus] : held) work[user] += gpus * Seconds{next - now_}.count();
    for (now_ = next; !running_.empty() && running_.begin()->first == now_;
         running_.erase(running_.begin())) {
      const Work& task = running_.begin()->second.task();
      if ((held[task.user] -= task.gpus) == 0) held.erase(task.user);
    }
  }

  std::mt19937 random_;
  Clock::time_point now_;
  Scheduler<Work> tasks_;
  std::multimap<Clock::time_point, Lease<Work>> running_;
  std::map<std::string, Work> floods_;
};

double log_uniform(std::mt19937& random, double least, double most) {
  return std::exp(std::uniform_real_distribution{std::log(least), std::log(most)}(random));
}

TEST(Balanced, QuickAndSlowJobsGetEqualWork) {
  Cluster cluster{2};
  cluster.flood({"quick", 0.01});
  cluster.flood({"slow", 2});
  cluster.run_for(100);
  EXPECT_NEAR(cluster.part_of("slow"), 0.5, 0.05);
}

TEST(Balanced, NarrowAndWideJobsGetEqualWork) {
  for (const int gpus : {4, 8, 16}) {
    for (const bool varies : {false, true}) {
      Cluster cluster{gpus};
      cluster.flood({"narrow", hour, 1, 0, varies});
      cluster.flood({"wide", hour, 4, 0, varies});
      cluster.run_for(600 * hour);
      EXPECT_NEAR(cluster.part_of("wide"), 0.5, 0.05) << gpus << " GPUs, " << varies;
    }
  }
}

// The users' jobs differ in length and in the truth of their estimates, at any scale of time. In half of the
// cases the users differ in their shares, and in the other half in the width of their jobs.
TEST(Balanced, BackloggedUsersGetWorkByTheirShares) {
  for (unsigned seed = 0; seed < 24; ++seed) {
    std::mt19937 random{seed};
    const bool has_shares = seed % 2 == 0;
    const std::map<std::string, double> shares{
        {"a", 1}, {"b", has_shares ? 3 : 1}, {"c", has_shares ? 10 : 1}};
    const int gpus = 1 << random() % 4;
    const double scale = log_uniform(random, 0.001, week / 5);
    Cluster cluster{gpus, shares, seed};
    for (const auto& [user, share] : shares) {
      cluster.flood({user, scale * log_uniform(random, 1, 5),
                     has_shares ? 1 : std::min(1 << random() % 3, gpus),
                     std::array{0.0, 0.01, 1.0, 3.0}.at(random() % 4), random() % 2 == 0});
    }
    cluster.run_for(scale * 500);
    cluster.work.clear();
    cluster.run_for(scale * 8'000);
    for (const auto& [user, share] : shares)
      EXPECT_NEAR(cluster.part_of(user) * (has_shares ? 14 : 3) / share, 1, 0.1)
          << "seed " << seed << ", user " << user;
  }
}

TEST(Balanced, ANewcomersSmallJobIsNextBehindAWeekOldMillion) {
  for (const int users : {1, 1'000}) {
    Cluster cluster{4};
    for (int user = 0; user < users; ++user)
      cluster.put({"old" + std::to_string(user), 600}, scaled(500'000) / users);
    cluster.run_for(week + 1);
    for (const double estimate : {0.0, 1.0}) {
      cluster.put({"new" + std::to_string(estimate), 60, 1, estimate});
      EXPECT_EQ(cluster.next_starts(1), "n") << users << " users";
      cluster.run_for(hour);
    }
  }
}

TEST(Balanced, AMonthOfHistoryTiltsButKeepsAQuarter) {
  for (const int gpus : {1, 2, 4, 16}) {
    for (const bool varies : {false, true}) {
      SCOPED_TRACE(std::to_string(gpus) + " GPUs, " + std::to_string(varies));
      Cluster cluster{gpus};
      cluster.flood({"old", hour, 1, 0, varies});
      cluster.run_for(30 * 24 * hour + 1);
      cluster.flood({"new", hour, 1, 0, varies}, 1'000);
      cluster.work.clear();
      for (int round = 1; round <= 24; ++round) {
        cluster.run_for(hour);
        // One GPU cannot be split, so there the newcomer's first few jobs come in a row.
        EXPECT_TRUE(gpus == 1 || varies || 4 * cluster.held["old"] >= gpus) << "round " << round;
      }
      EXPECT_GE(cluster.part_of("old"), 0.25);
      cluster.run_for(200 * hour / gpus);
      EXPECT_TRUE(gpus < 16 || cluster.part_of("old") < 0.48) << cluster.part_of("old");
    }
  }
}

TEST(Balanced, HistoryFadesByItsHalfLife) {
  const auto first_after = [](double idle) {
    Cluster cluster{1};
    cluster.put({"heavy", hour, 1, 1}, 100);
    cluster.run_for(100 * hour + idle);
    cluster.put({"other", hour, 1, 1}, 100);
    cluster.run_for(99.5 * hour);
    cluster.put({"heavy", hour, 1, 1});
    cluster.put({"light", 5 * hour, 1, 1});
    return cluster.next_starts(1);
  };
  EXPECT_EQ(first_after(hour), "l");
  EXPECT_EQ(first_after(12 * week), "h");
}

TEST(Balanced, ANewUserOfALowShareCannotShutOutAHighOne) {
  for (const int gpus : {1, 8}) {
    Cluster cluster{gpus, {{"high", 10}}};
    cluster.flood({"high", 60});
    cluster.run_for(24 * hour);
    cluster.flood({"low", 60}, 1'000);
    EXPECT_LT(std::ranges::count(cluster.next_starts(100), 'l'), 20) << gpus;
  }
}

TEST(Balanced, NoTrickGainsATenthMoreWork) {
  const auto part_of = [](const Work& trick, bool idles) {
    Cluster cluster{8};
    cluster.flood({"honest", 600, 2, 1, true});
    for (int day = 0; day < 10; ++day) {
      if (day == 0 || idles) cluster.flood(trick, 4);
      cluster.run_for(12 * hour);
      if (idles) cluster.end_flood(trick.user);
      cluster.run_for(12 * hour);
    }
    return cluster.part_of(trick.user);
  };
  EXPECT_LT(part_of({"understates", 600, 2, 0.001, true}, false), 0.55);
  EXPECT_LT(part_of({"overstates", 600, 2, 100, true}, false), 0.55);
  EXPECT_LT(part_of({"splits", 60, 1, 1, true}, false), 0.55);
  EXPECT_LT(part_of({"joins", 3'000, 8, 1}, false), 0.55);
  EXPECT_LT(part_of({"idles", 600, 2, 1, true}, true), 0.55 / 2);
}

// The narrow jobs never stop coming, and in one case each has a new name, or says that it is very short.
TEST(Balanced, AJobThatNeedsTheWholeMachineStarts) {
  for (const double estimate : {0.0, 0.0001, 1.0}) {
    for (const bool has_new_names : {false, true}) {
      Cluster cluster{8};
      for (int step = 0; cluster.order.find('w') == std::string::npos; ++step) {
        ASSERT_LT(step, 3'000) << estimate << ", " << has_new_names;
        if (step == 50) cluster.put({"wide", hour, 8, 1});
        cluster.put({has_new_names ? "n" + std::to_string(step) : "n", 600, 1, estimate, true});
        cluster.run_for(70);
      }
    }
  }
}

TEST(Balanced, RunTimesAreLearnedByKindAndUsedToBackfill) {
  Cluster cluster{4};
  const Work quick{.user = "ann", .seconds = 1, .kind = 1};
  const Work slow{.user = "ann", .seconds = 10 * hour, .kind = 2};
  cluster.put(quick);
  cluster.put(slow);
  cluster.run_for(11 * hour);
  cluster.put({"long", hour, 1, 1});
  cluster.run_for(1);
  cluster.put({"wide", 1, 4, 1});
  cluster.put(slow);
  cluster.put(quick, 30);
  cluster.order.clear();
  cluster.run_for(2 * hour);
  EXPECT_EQ(cluster.order, std::string(30, 'a') + "wa");
}

TEST(Balanced, RemembersFewIdleKeysButAlwaysTheHeavyOnes) {
  Cluster cluster{1};
  cluster.put({"heavy", hour}, 10);
  cluster.run_for(10 * hour);
  for (int user = 0; user < 10'000; ++user) {
    cluster.put({std::to_string(user), 1});
    cluster.run_for(2);
  }
  const std::vector<NodeState> nodes = cluster.snapshot();
  EXPECT_LT(nodes.size(), 4'200);
  EXPECT_EQ(std::ranges::count(nodes, Path{"heavy"}, &NodeState::path), 1);
}

TEST(Balanced, SettingsOutOfRangeAreRefused) {
  for (const FairShareOptions& options :
       {FairShareOptions{.half_life = Seconds{-1}}, {.aging = Seconds{0.001}}, {.size_weight = NAN}})
    EXPECT_THROW(Policy<Work>{fair_share(&Work::user, options)}, std::invalid_argument);
}

}  // namespace
}  // namespace fairfeed::test

#include "core/tree.h"

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "backlog.h"

namespace fairfeed::core {
namespace {

using namespace std::chrono_literals;
using Counts = std::map<std::string, int>;

Policy teams_then_users() {
  return fair_share({.by = "team", .shares = {{"physics", Share{3}}}}, fair_share({.by = "user"}));
}

RC_GTEST_PROP(Tree, AFifoGivesTheHighestPriorityThenTheOldestAndNeverARemovedJob, ()) {
  Tree tree{fifo()};
  const Leaf leaf = tree.open({});
  std::map<std::pair<int, std::uint64_t>, Ticket> model;
  std::uint64_t id = 0;
  for (const int step : *rc::gen::container<std::vector<int>>(rc::gen::inRange(0, 8))) {
    if (step < 5) {
      ++id;
      model.emplace(std::pair{-step, id}, tree.put(leaf, {.id = id, .priority = step}));
    } else if (model.empty()) {
      RC_ASSERT(!tree.next({}));
    } else if (step == 5) {
      tree.remove(model.extract(std::next(model.begin(), std::ssize(model) / 2)).mapped());
    } else {
      RC_ASSERT(tree.next({}).value().id() == model.extract(model.begin()).key().second);
    }
    RC_ASSERT(tree.waiting() == model.size());
  }
}

TEST(Tree, TeamsShareFirstAndTheirUsersShareTheTeamsPart) {
  Backlog jobs{teams_then_users(), {"physics/A", "physics/B", "physics/C", "biology/D"}};
  EXPECT_EQ(jobs.count(400),
            (Counts{{"physics/A", 100}, {"physics/B", 100}, {"physics/C", 100}, {"biology/D", 100}}));
  jobs.tree.set_share("user", "A", Share{4});
  EXPECT_EQ(jobs.count(800),
            (Counts{{"physics/A", 400}, {"physics/B", 100}, {"physics/C", 100}, {"biology/D", 200}}));
}

TEST(Tree, KeysThatCameAndWentAreFreed) {
  Backlog jobs{teams_then_users(), {"physics/A"}};
  for (int i = 0; i < 10'000; ++i) {
    const std::string name = (i % 2 == 0 ? "physics/" : "team" + std::to_string(i) + "/") + std::to_string(i);
    jobs.join(name);
    while (jobs.take() != name) continue;
    jobs.leave(name);
  }
  EXPECT_LT(jobs.tree.nodes(), 30U);
  EXPECT_LE(jobs.tree.take_unsaved().size(), jobs.tree.nodes());
}

RC_GTEST_PROP(Tree, ARestoredTreeCarriesOnInTheSameOrder, ()) {
  const std::vector<std::string> names{"physics/A", "physics/B", "biology/C"};
  Backlog before{teams_then_users(), names};
  before.take(*rc::gen::inRange(4, 300));

  Backlog after{teams_then_users()};
  after.tree.open(std::vector<std::string>{"physics", "A"});
  after.tree.open(std::vector<std::string>{"physics", "B"});
  after.tree.restore(before.tree.take_unsaved());
  for (const std::string& name : names) after.join(name);
  RC_ASSERT(after.take(50) == before.take(50));
}

TEST(Tree, ARefundGivesTheTurnBack) {
  Backlog jobs{by_user({{"A", 4}, {"B", 10}}), {"A", "B"}};
  EXPECT_EQ(jobs.take(3), "ABB");
  const Ticket b = jobs.start().second;
  const Ticket a = jobs.start().second;
  jobs.tree.refund(b);
  jobs.tree.refund(a);
  EXPECT_EQ(jobs.take(11), "BABBABBBABB");
}

TEST(Tree, EqualUsersGetEqualWorkerTimeWhateverTheirJobsTake) {
  for (const std::size_t workers : {1U, 2U, 16U}) {
    const std::map<std::string, Duration> runtime{{"A", 10ms}, {"B", 200ms}};
    Backlog jobs{by_user({}, 1'000, Charge::runtime), {"A", "B"}};
    std::multimap<Time, std::pair<std::string, Ticket>> running;
    std::map<std::string, Duration> used;
    for (Time now; now < Time{20s};) {
      while (running.size() < workers) {
        auto job = jobs.start(now);
        running.emplace(now + runtime.at(job.first), job);
      }
      const auto ended = running.extract(running.begin());
      const auto& [user, ticket] = ended.mapped();
      now = ended.key();
      jobs.tree.finish(ticket, runtime.at(user));
      used[user] += runtime.at(user);
    }
    EXPECT_NEAR(used["A"] / (1.0 * used["B"]), 1.0, 0.05) << workers << " workers";
  }
}

TEST(Tree, AJobIsChargedWhileItOverruns) {
  Backlog jobs{by_user({}, 1'000, Charge::runtime), {"hog", "B"}};
  ASSERT_EQ(jobs.start().first, "hog");
  for (Time now; now < Time{60s}; now += 1s) {
    const auto [user, ticket] = jobs.start(now);
    ASSERT_EQ(user, "B") << "the hog took the second worker too";
    jobs.tree.finish(ticket, 900ms);
  }
}

TEST(Tree, AJobsOwnEstimateIsChargedAndThenSettled) {
  Tree tree{by_user({}, 1'000, Charge::runtime)};
  tree.put(tree.open(std::vector<std::string>{"A"}), {.id = 1, .estimate = 30s});
  const Ticket ticket = tree.next({}).value();
  EXPECT_EQ(tree.take_unsaved().front().usage.value(), 30);
  tree.finish(ticket, 2s);
  EXPECT_EQ(tree.take_unsaved().front().usage.value(), 2);
}

}  // namespace
}  // namespace fairfeed::core

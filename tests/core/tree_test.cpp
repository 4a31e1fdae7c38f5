// What only the feeder asks of a Tree: refunds, and standings that outlast it. tests/library covers the rest.
#include "core/tree.h"

#include <deque>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "fairfeed/policy.h"

namespace fairfeed::core {
namespace {

// A task is its name: a letter for its team, and one for its user.
char team_in(const std::string& name) { return name.front(); }
char user_in(const std::string& name) { return name.back(); }

/// Streams that never run out of jobs.
class Endless {
 public:
  Endless(const Policy<std::string>& policy, const std::vector<std::string>& names,
          const std::vector<Standing>& saved = {})
      : tree(rule_of(policy)) {
    tree.restore(saved);
    for (const std::string& name : names) {
      add(name);
      add(name);
    }
  }

  Job& start() {
    Job& job = *tree.next();
    add(names_.at(job.number()));
    return job;
  }

  std::string take(int count) {
    std::string order;
    for (int i = 0; i < count; ++i) {
      Job& job = start();
      order += names_.at(job.number());
      tree.finish(job, {});
    }
    return order;
  }

  Tree tree;

 private:
  void add(const std::string& name) {
    tree.put(jobs_.emplace_back(), tree.route(&name).release(), {.number = names_.size()});
    names_.push_back(name);
  }

  std::deque<Job> jobs_;
  std::deque<std::string> names_;
};

RC_GTEST_PROP(Tree, ARestoredOneCarriesOnInTheSameOrder, ()) {
  const std::vector<std::string> names{"pA", "pB", "bC"};
  const Policy<std::string> below = fair_share(user_in, {.shares = {{"B", 7}}});
  const Policy<std::string> policy = fair_share(team_in, {.shares = {{"p", 3}}}, below);
  Endless before{policy, names};
  before.take(*rc::gen::inRange(4, 300));
  Endless after{policy, names, before.tree.take_unsaved()};
  RC_ASSERT(after.take(50) == before.take(50));
}

TEST(Tree, TheOrderAfterATrillionJobsIsThatOfTheFirstDay) {
  const auto policy = fair_share(user_in, {.shares = {{"A", 0.001}, {"B", 1'000'000}, {"C", 400'000}}});
  const Usage trillion_jobs = Usage::ratio(Int128{1'000'000'000'000} * million, Share{0.001}.millionths());
  Endless young{policy, {"A", "B", "C"}};
  Endless old{policy, {"A", "B", "C"}, {{.floor = trillion_jobs}}};
  EXPECT_EQ(old.take(20'000), young.take(20'000));
}

TEST(Tree, ARefundGivesTheTurnBack) {
  Endless jobs{fair_share(user_in, {.shares = {{"A", 4}, {"B", 10}}}), {"A", "B"}};
  EXPECT_EQ(jobs.take(3), "ABB");
  Job& b = jobs.start();
  Job& a = jobs.start();
  jobs.tree.refund(b);
  jobs.tree.refund(a);
  EXPECT_EQ(jobs.take(11), "BABBABBBABB");
}

TEST(Tree, ARefundGivesTheTokenAndTheResourcesBack) {
  Endless jobs{rate_limited(resource_managed(fifo(), Pool{{"cpus", 1}}), {1}), {"A"}};
  jobs.tree.refund(jobs.start());
  EXPECT_NE(jobs.tree.next(), nullptr);
  EXPECT_EQ(jobs.tree.next(), nullptr);
}

}  // namespace
}  // namespace fairfeed::core

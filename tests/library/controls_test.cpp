// Changing a scheduler while it runs, and asking it why.
#include "jobs.h"

namespace fairfeed::test {
namespace {

using Kind = Reason::Kind;

Policy<Job> users_on_cpus() {
  const auto user = resource_managed(fifo(), Pool{{"cpus", 4}}, Backfill::off());
  return resource_managed(fair_share(&Job::user, user), Pool{{"cpus", 6}}, &Job::cpus);
}

TEST(Controls, ASettingMayComeBeforeItsNodeAndOutlastsIt) {
  Jobs jobs{users_on_cpus()};
  jobs.set_limit("A", {{"cpus", 1}});
  jobs.set_share("A", 2);
  jobs.pause("B");
  for (int round = 0; round < 2; ++round) {
    jobs.add(2, {"A"});
    const auto paused = jobs.put({"B"});
    EXPECT_EQ(jobs.start(), "A");
    EXPECT_EQ(jobs.at("A").share, 2);
    jobs.remove(paused);
    jobs.leases.clear();
    for (int other = 0; other < 3'000; ++other) jobs.put({std::to_string(other)});
    jobs.take();
    EXPECT_THROW(static_cast<void>(jobs.at("A")), std::out_of_range);
  }
}

TEST(Controls, ARateCanBeAddedAndRaised) {
  Jobs jobs{users_on_cpus()};
  jobs.add(99, {"A"});
  jobs.set_rate("A", {2, 1h});
  EXPECT_EQ(jobs.take(), "AA");
  jobs.set_rate("A", {3, 1s});
  EXPECT_EQ(jobs.take(), "");
  jobs.now += 1s;
  EXPECT_EQ(jobs.take(), "AAA");
}

TEST(Controls, WhatThePolicyCannotHaveIsRefused) {
  const auto refused = throws_with<std::invalid_argument>;
  Jobs jobs{partitioned(&Job::team, users_on_cpus())};
  EXPECT_THAT([&] { jobs.set_share("physics", 2); }, refused("the root is not a fair_share"));
  EXPECT_THAT([&] { jobs.set_share({"physics", "ann"}, 0); }, refused("a share must be"));
  EXPECT_THAT(
      [&] {
        jobs.set_limit("physics", {{"gpus", 1}});
      },
      refused("no Pool of its own with the resource \"gpus\""));
  EXPECT_THAT([&] { jobs.set_limit("physics", {{"cpus", -1}}); }, refused("a pool cannot have -1 cpus"));
  EXPECT_THAT([&] { jobs.pause({"a", "b", "c"}); }, refused("\"a/b/c\" is deeper than the policy"));
  EXPECT_THAT([&] { jobs.set_rate({}, {0}); }, refused("a rate must be above zero"));
  EXPECT_THAT([] { Jobs{fair_share(&Job::user, {.burst = -1})}; }, refused("a burst must be"));
  EXPECT_THAT(
      [] {
        Jobs{resource_managed(fifo(), Pool{{"a", 1}, {"b", 1}}, &Job::cpus)};
      },
      refused("must give Resources"));
}

TEST(Explain, ItNamesTheGateAndItsNode) {
  Jobs jobs{users_on_cpus()};
  const auto expect = [&](Jobs::Id id, Kind kind, const Path& node, const std::string& text) {
    const Reason why = jobs.explain(id);
    EXPECT_EQ(why.text, text);
    EXPECT_TRUE(why.kind == kind && why.node == node) << text;
  };
  const auto ids = jobs.put(std::vector<Job>{{"A", 3}, {"A", 2}, {"A", 1}, {"B", 4}});
  expect(ids[0], Kind::next, "A", "it is next");
  jobs.start();
  expect(ids[0], Kind::running, "A", "it is running");
  expect(ids[1], Kind::limit, "A", "the limit at \"A\" has 1 of 4 cpus free, and it needs 2");
  expect(ids[2], Kind::set_aside, "A",
         "the limit at \"A\" is keeping its room for a task of \"A\" that needs cpus=2");
  EXPECT_EQ(jobs.explain(ids[2]).ahead, ids[1]);
  expect(ids[3], Kind::limit, {}, "the limit at the root has 3 of 6 cpus free, and it needs 4");
  expect(99, Kind::unknown, {}, "there is no such task");

  jobs.set_rate("C", {1, 2s});
  const auto limited = jobs.put(std::vector<Job>{{"C"}, {"C"}})[1];
  jobs.start();
  expect(limited, Kind::rate, "C", "\"C\" is at its rate limit for another 2 s");
  EXPECT_EQ(jobs.explain(limited).until, jobs.now + 2s);
  jobs.pause();
  expect(limited, Kind::paused, {}, "the root is paused");
}

TEST(Explain, ItSaysWhoIsAheadAndWhy) {
  Jobs jobs{partitioned(&Job::team, fair_share(&Job::user))};
  const auto ids = jobs.put(std::vector<Job>{{"A"}, {"A"}, {"B"}, {"B"}});
  jobs.take(1);
  const auto other_team = jobs.put({.user = "C", .team = "t"});
  EXPECT_EQ(jobs.explain(ids[1]).text, R"(at "", "B" is ahead, with a usage of 0 against 1)");
  EXPECT_EQ(jobs.explain(ids[3]).text, R"(at "/B", an older task is ahead)");
  EXPECT_EQ(jobs.explain(other_team).text, R"(at the root, it is the turn of "")");
  EXPECT_EQ(jobs.explain(other_team).ahead, ids[2]);
}

TEST(Snapshot, ItGivesEachNodesQueueHoldingsAndUsage) {
  Jobs jobs{users_on_cpus()};
  jobs.set_share("B", 4);
  jobs.put(std::vector<Job>{{"B", 3}, {"B", 3}, {"A", 2}});
  jobs.start();
  std::string text;
  for (const NodeState& node : jobs.snapshot()) {
    text += testing::PrintToString(std::tuple{node.waiting, node.running, node.held, node.limit, node.usage});
  }
  EXPECT_EQ(text, "(1, 2, cpus=5, cpus=6, 0)(0, 1, cpus=2, cpus=4, 1)(1, 1, cpus=3, cpus=4, 0.25)");
}

}  // namespace
}  // namespace fairfeed::test

// Policy files: what they build, what they make of a job, and how they point at a mistake.
#include <random>

#include <gmock/gmock.h>

#include "fairfeed/scheduler.h"
#include "policy/build.h"
#include "policy/classifier.h"
#include "policy/draw.h"
#include "policy/read.h"
#include "support/scratch.h"
#include "text/input_error.h"

namespace fairfeed::policy {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using Columns = std::map<std::string, std::string>;

Spec example(const std::string& name) {
  return read_policy(name, test::contents_of(std::string{FAIRFEED_SOURCE} + "/examples/policies/" + name));
}

Classified classify(const Spec& spec, Columns columns) {
  return Classifier{spec}.classify({[&](std::string_view name) { return columns[std::string{name}]; }});
}

struct Row {
  std::string team;
  std::string user;
  int cpus;
  int gpus;
  int runtime_ms;
};

// The same jobs, starts and ends on both.
void expect_same_order(const Spec& spec, const Policy<Row>& by_builders) {
  Clock::time_point now;
  Scheduler<core::Subject> from_file{build(spec), {.clock = [&] { return now; }}};
  Scheduler<Row> from_code{by_builders, {.clock = [&] { return now; }}};
  std::vector<std::pair<Lease<core::Subject>, Lease<Row>>> running;
  std::mt19937 random{1};
  const auto below = [&](unsigned bound) { return static_cast<int>(random() % bound); };
  int started = 0;
  for (int step = 0; step < 3'000; ++step, now += 1ms) {
    const Row row{below(2) == 0 ? "physics" : "biology", std::to_string(below(4)), 1 + below(16),
                  below(5) / 3, below(99)};
    const Classified job = classify(spec, {{"team", row.team},
                                           {"user", row.user},
                                           {"cpus", std::to_string(row.cpus)},
                                           {"gpus", std::to_string(row.gpus)},
                                           {"runtime", std::to_string(row.runtime_ms) + "ms"}});
    from_file.put(core::Subject{job.keys, job.sort});
    from_code.put(row);
    auto one = from_file.next();
    auto other = from_code.next();
    ASSERT_EQ(one ? one->id() : 0, other ? other->id() : 0) << step;
    if (one && ++started > 0) running.emplace_back(std::move(*one), std::move(*other));
    if (!running.empty() && below(3) == 0)
      running.erase(running.begin() + below(static_cast<unsigned>(running.size())));
  }
  EXPECT_GT(started, 500);
}

TEST(PolicyFile, LanesAreWhatTheBuildersGive) {
  const auto lane = resource_managed(partitioned(&Row::user), Pool{{"connections", 1}});
  expect_same_order(example("lanes.toml"),
                    partitioned([](const Row& row) { return row.runtime_ms >= 50; }, lane));
}

TEST(PolicyFile, TeamsAreWhatTheBuildersGive) {
  const auto user = rate_limited(resource_managed(fifo(), Pool{{"cpus", 16}}), {100, 1s});
  const auto teams = fair_share(&Row::team, {.shares = {{"physics", 3}}, .charge = Charge::runtime},
                                fair_share(&Row::user, {.burst = 0}, user));
  const auto demand = [](const Row& row) { return Resources{{"cpus", row.cpus}, {"gpus", row.gpus}}; };
  expect_same_order(example("teams.toml"), resource_managed(teams, Pool{{"cpus", 64}, {"gpus", 4}}, demand));
}

TEST(PolicyFile, LevelsChildrenPoolsAndSortKeysAreWhatTheBuildersGive) {
  const Spec spec = read_policy("p", R"(
    root = "teams"
    pool.machine = { limit = { CPUs = 40 }, max_bypass = 3 }
    node.teams = { order = "partitioned", by = "Team", priority = { biology = 1 }, each = "users", children = { biology = "short" } }
    node.users = { order = "drf", by = "user", shares = { 0 = 3 }, default_share = 2, pool = "machine" }
    node.short = { order = "ordered_by", by = "runtime", pool = "machine", rate = ["3/10ms", "1000/h"] })");
  const SharedPool machine{{"cpus", 40}};
  const auto pooled = [&](const auto& inner) {
    return resource_managed(inner, machine, &Row::cpus, Backfill::bounded(3));
  };
  const Policy<Row> shortest =
      rate_limited(rate_limited(pooled(ordered_by(&Row::runtime_ms)), {3, 10ms}), {1'000, 1h});
  const auto team = [&](const Row& row) {
    return row.team == "biology" ? Partition<Row>{row.team, 1, shortest} : Partition<Row>{row.team};
  };
  expect_same_order(spec, partitioned(team, pooled(drf(&Row::user, {{{"0", 3}}, 2}))));
}

TEST(PolicyFile, ARateCanCountALabelAndAQueueCanBeBounded) {
  const Spec spec = read_policy(
      "p", R"(node.jobs = { rate = ["100 Tokens/m", "9 jobs/s"], rate_burst = 5, max_waiting = 3 })");
  EXPECT_EQ(classify(spec, {{"tokens", "60"}}).cost, core::Cost{60});
  Scheduler<core::Subject> jobs{build(spec), {.clock = [] { return Clock::time_point{}; }}};
  int queued = 0;
  while (jobs.try_put({}, {.cost = 60})) ++queued;
  EXPECT_EQ(queued, 3);
  while (jobs.next()) --queued;
  EXPECT_EQ(queued, 1);
  EXPECT_THAT(
      [] {
        read_policy(
            "p", R"(node.a = { order = "fair_share", by = "user", charge = "rows", rate = "9 tokens/s" })");
      },
      testing::ThrowsMessage<std::exception>(
          testing::HasSubstr(R"(a job has one cost, and that is "rows")")));
}

TEST(Classifier, JobsThatThePolicyCannotTellApartAreOneStream) {
  EXPECT_THAT(
      classify(read_policy("fair", built_in_text("fair").value()), {{"user", "ann"}, {"cpus", "9"}}).keys,
      ElementsAre("ann"));
  EXPECT_THAT(classify(example("lanes.toml"), {{"user", "ann"}, {"runtime", "0.05"}, {"lane", "fast"}}).keys,
              ElementsAre("slow", "ann", "1"));
  EXPECT_THAT(classify(example("teams.toml"), {{"user", "ann"}, {"cpus", "02.0"}}).keys,
              ElementsAre("", "ann", "2", "0"));
}

TEST(Classifier, SortKeysKeepTheOrderOfTheirValuesAndNoneGoesLast) {
  const Spec spec = read_policy("p", R"(node.jobs = { order = "ordered_by", by = "key" })");
  std::vector<std::int64_t> keys;
  for (const char* key : {"-2", "-0.5", "0", "50ms", "1", "2m", "1M", "2027-01-01", "2027-01-01 00:01", ""}) {
    keys.push_back(classify(spec, {{"key", key}}).sort);
  }
  EXPECT_EQ(std::ranges::adjacent_find(keys, std::greater_equal{}), keys.end());
}

TEST(Classifier, ItSaysWhatItCannotRead) {
  const auto refusal = [](const std::string& file, const Columns& columns) -> std::string {
    try {
      return classify(example(file), columns).keys.front();
    } catch (const std::invalid_argument& error) {
      return error.what();
    }
  };
  EXPECT_THAT(refusal("teams.toml", {{"cpus", "17"}}),
              HasSubstr("it needs 17 cpus, but the limit of the node \"user\" is 16"));
  EXPECT_THAT(refusal("teams.toml", {{"gpus", "-1"}}), HasSubstr("gpus \"-1\" is not from 0"));
  EXPECT_THAT(refusal("teams.toml", {{"estimate", "soon"}}),
              HasSubstr("estimate \"soon\" is not a duration"));
  EXPECT_THAT(refusal("lanes.toml", {}), HasSubstr("\"runtime\" is missing or empty"));
  EXPECT_THAT(refusal("lanes.toml", {{"runtime", "-1"}}), HasSubstr("is below every threshold"));
}

std::string mistake_in(const std::string& text) {
  try {
    return draw(read_policy("p", text));
  } catch (const text::InputError& error) {
    return error.what();
  }
}

TEST(PolicyFile, AMistakeIsPointedAt) {
  EXPECT_EQ(mistake_in("[node.\"é\"]\n\tshares = { \"世\" = 1, b = 0 }\norder = \"drf\"\nby = \"user\""),
            "p:2:26: this share is impossible\n"
            "     shares = { \"世\" = 1, b = 0 }\n"
            "                              ^ write a number from 0.000001 to 1000000000");
}

TEST(PolicyFile, EachKindOfMistakeHasItsPlaceCauseAndAdvice) {
  const std::string users = "[node.a]\norder = \"fair_share\"\nby = \"user\"\n";
  const std::string lane = "[label.user]\nfrom = \"runtime\"\nat_least = { fast = 0, slow = 1 }\n";
  const std::vector<std::array<std::string, 3>> cases{
      {"", "p:1:1: the policy has no nodes", "start with"},
      {"root = ", "p:1:8: this is not valid TOML", "^"},
      {"[nodes.a]", "p:1:2: unknown key \"nodes\"", "did you mean \"node\"?"},
      {"[node]\norder = \"fifo\"", "p:2:1: a node needs a name", "[node.NAME]"},
      {"[node.a]\n[node.b]", "p:1:1: the policy does not say which node is its root", "add root"},
      {"[node.a]\nroot = \"a\"", "p:2:1: \"root\" is a key of the whole policy", "move it"},
      {"[node.a]\norder = \"fairshare\"", "p:2:9: unknown order", "did you mean \"fair_share\"?"},
      {"[node.a]\norder = \"lottery\"", "p:2:9: unknown order", "the choices are fifo, ordered_by"},
      {"[node.a]\norder = \"drf\"", "p:1:7: \"a\" has no \"by\"", "by = \"user\""},
      {"[node.a]\nburst = 1", "p:2:1: the order fifo has no \"burst\"", "set order to fair_share"},
      {users + "lmiit = 1", "p:4:1: unknown key \"lmiit\"", "did you mean \"limit\"?"},
      {users + "each = \"a\"", "p:4:8: this makes a cycle: a -> a", "name another node"},
      {"root = \"a\"\n" + users + "each = \"usr\"\n[node.user]", "p:5:8: unknown node \"usr\"",
       "did you mean \"user\"?"},
      {"root = \"a\"\n" + users + "[node.b]", "p:5:7: nothing uses the node \"b\"", "remove it"},
      {users + "[pool.db]\nlimit = { c = 1 }", "p:4:7: nothing uses the pool \"db\"", "remove it"},
      {users + "pool = \"db\"", "p:4:8: unknown pool \"db\"", "none is defined"},
      {users + "shares = { a = nan }", "p:4:16: this share is impossible", "from 0.000001"},
      {users + "shares = { a.b = 1 }", "p:4:12: this is not a share", "put quotes"},
      {users + "burst = 1e308", "p:4:9: this value is impossible", "a whole number from 0"},
      {users + "burst = 1.5", "p:4:9: this value is impossible", "a whole number from 0"},
      {users + "limit = 4", "p:4:9: this is not a table", "{ cpus = 4 }"},
      {users + "limit = { cpus = -1 }", "p:4:18: this amount is impossible", "from 0"},
      {users + "limit = { memory = \"lots\" }", "p:4:20: \"lots\" is not a number", "8G"},
      {users + "backfill = \"easy\"\nmax_bypass = 3", "p:5:1: max_bypass is only for bounded backfill",
       "remove it"},
      {users + "rate = \"100\"", "p:4:8: \"100\" is not a rate", "100/s"},
      {users + "rate = \"2/\"", "is not a rate", "100/s"},
      {users + "rate = \"0/s\"", "p:4:8: this rate is impossible", "above zero"},
      {users + "shares = { slwo = 2 }\n" + lane, "p:4:12: unknown user \"slwo\"", "did you mean \"slow\"?"},
      {"[" + std::string(50, '.') + "]", "p:1:18: this key is over the limit of 16 dots", "put quotes"},
      {"a = " + std::string(99'999, '['), "this is not valid TOML", "depth"},
      {"\"\\u001b[2J\" = 1", "unknown key \"\\x1b[2J\"", "^"}};
  for (const auto& [text, cause, advice] : cases) {
    EXPECT_THAT(mistake_in(text), testing::AllOf(HasSubstr(cause), HasSubstr(advice)));
  }
}

TEST(PolicyFile, WhatIsLegalIsDrawnAsItWasRead) {
  EXPECT_THAT(mistake_in("demand = { cpu = 1 }\nnode.a = { rate = \"2/.5s\", limit = { cpus = \"1K\" } }"),
              testing::AllOf(HasSubstr("rate 2/0.5s"), HasSubstr("cpus=1024"),
                             HasSubstr("cpu, which nothing limits")));
}

// Each node names the next twice, so a walk that did not remember them would take 2^32 steps.
std::string chain_of(int branches) {
  std::string text = "root = \"0\"\n";
  for (int i = 0; i < branches; ++i) {
    const std::string next = '"' + std::to_string(i + 1) + '"';
    text += "[node." + std::to_string(i) + "]\norder = \"partitioned\"\nby = \"user\"\n";
    if (i + 1 < branches) text.append("each = " + next).append("\nchildren = { ann = " + next + " }\n");
  }
  return text;
}

TEST(PolicyFile, NestingIsTakenUpToItsLimitAndRefusedPastIt) {
  const Spec deepest = read_policy("p", chain_of(31));
  const Classified job = classify(deepest, {{"user", "ann"}});
  Scheduler<core::Subject> jobs{build(deepest)};
  jobs.put(core::Subject{job.keys});
  EXPECT_EQ(jobs.snapshot().size(), 32);
  EXPECT_THAT(draw(deepest), HasSubstr("30, as above"));
  EXPECT_THAT(mistake_in(chain_of(32)), HasSubstr("over the limit of 32 levels"));
  EXPECT_THAT(mistake_in(chain_of(1'001)), HasSubstr("over the limit of 1,000 nodes"));
}

}  // namespace
}  // namespace fairfeed::policy

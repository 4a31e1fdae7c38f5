// Hosts of several kinds. The feeder runs in this process on a driven clock, with a real database and
// segment.
#include <random>

#include "admin.h"
#include "boinc/feed/feed.h"
#include "os/host.h"
#include "policy/read.h"
#include "site/volunteers.h"

namespace fairfeed::test {
namespace {

using namespace std::chrono_literals;

HostKind running(std::int64_t app, double weight) {
  return {fmt::format("app {}", app), weight, [app](const UnsentJob& job) { return job.app == app; }};
}

class BoincClasses : public Admin {
 protected:
  void TearDown() override {
    if (!HasFailure() || !feed_) return;
    for (const auto& [id, one] : feed().classes())
      std::cerr << fmt::format("class {}: {} slots, {} taken, {}\n", id, one.slots, one.taken, one.whose());
  }

  void start(std::vector<HostKind> kinds, unsigned seed = 1, std::string_view policy = "fair") {
    hosts_.reset();
    feed_.reset();
    random_.seed(seed);
    project_ = boinc::Project::find(path().string());
    settings_.spec = boinc::adapt_policy(
        policy::read_policy("policy", std::string{policy::built_in_text(policy).value_or(policy)}), "policy");
    feed_.emplace(project_, layout_, settings_, log_, now_);
    pass(1ms);
    hosts_.emplace(site, std::move(kinds), seed);
  }

  void pass(core::Duration time) {
    const core::Time until = now_ + time;
    for (; next_ <= until; next_ = feed().step(now_)) now_ = std::max(now_, next_);
    now_ = until;
  }

  /// Requests come at random, `gap` apart on average, and at least a scan of the array apart if they are
  /// large.
  void request(std::int64_t count, std::size_t each, core::Duration gap = 50ms) {
    const core::Duration least = each > 4 ? 21ms : 0ms;
    for (; count > 0; --count) {
      pass(least +
           std::chrono::ceil<core::Duration>((gap - least) * std::exponential_distribution{}(random_)));
      hosts().request(each);
    }
  }

  /// Lets that many jobs go, and then starts the counts.
  void warm_up(std::int64_t jobs, std::size_t each) {
    for (int requests = 0; hosts().all.jobs < jobs && requests < 5 * jobs; ++requests) request(1, each);
    ASSERT_GE(hosts().all.jobs, jobs);
    hosts().reset_counts();
  }

  void expect_hosts_to_find_work() {
    EXPECT_LT(hosts().all.short_percent(), 2);
    for (const auto& [kind, served] : hosts().by_kind) EXPECT_LT(served.short_percent(), 10) << kind;
  }

  /// Expects `first` to have had this part of the two users' jobs, within 2% of that or a few jobs.
  void expect_part(std::int64_t first, std::int64_t second, double part, double few = 3) {
    const auto sent = static_cast<double>(hosts().sent_by_user[first]);
    const double due = part * (sent + static_cast<double>(hosts().sent_by_user[second]));
    EXPECT_NEAR(sent, due, std::max(0.02 * due, few)) << "users " << first << " and " << second;
  }

  void add_users(const std::vector<double>& quotas) {
    for (std::size_t index = 0; index < quotas.size(); ++index)
      site.add_user(static_cast<std::int64_t>(index) + 1, quotas[index]);
  }

  boinc::Feed& feed() { return feed_.value(); }
  Volunteers& hosts() { return hosts_.value(); }

 private:
  // NOLINTNEXTLINE(concurrency-mt-unsafe): one thread
  boinc::Log log_{std::getenv("FAIRFEED_LOG") != nullptr ? 3 : 1};
  boinc::Layout layout_ = boinc::find_layout({.name = "master"}, path());
  boinc::Project project_;
  boinc::Settings settings_;
  std::optional<boinc::Feed> feed_;
  std::optional<Volunteers> hosts_;
  std::mt19937 random_{std::random_device{}()};  // `start` seeds it
  core::Time now_{1h};
  core::Time next_;
};

class BoincCases : public BoincClasses,
                   public testing::WithParamInterface<std::tuple<std::size_t, std::size_t>> {};

TEST_P(BoincCases, HostsFindWorkOnceAFewArraysHaveGone) {
  const auto [index, each] = GetParam();
  const Case chosen = crowding_cases(each == 1 ? 2'500 : 7'000).at(index);
  SCOPED_TRACE(chosen.name);
  add_users({1, 1});
  chosen.submit(site);
  start(chosen.hosts);
  warm_up(500, each);
  request(each == 1 ? 1'500 : 300, each);
  expect_hosts_to_find_work();
}

INSTANTIATE_TEST_SUITE_P(Five, BoincCases,
                         testing::Combine(testing::Range<std::size_t>(0, 5), testing::Values(1, 20)));

class BoincMixes : public BoincClasses, public testing::WithParamInterface<unsigned> {};

// Each kind of host runs one app, which has two users. Some users have a bad batch first, for a reason that
// the feeder may or may not see.
TEST_P(BoincMixes, HostsFindWorkAndUsersOfTheSameHostsGetTheirShares) {
  std::mt19937 random{GetParam()};
  const auto pick = [&](int count) { return static_cast<int>(random() % static_cast<unsigned>(count)); };
  site.sql("insert into app (id, name) values (3, 'z')");
  const int apps = 2 + pick(2);
  const std::size_t each = std::array<std::size_t, 3>{1, 4, 12}.at(static_cast<std::size_t>(pick(3)));
  const auto bad = std::make_shared<std::set<std::int64_t>>();
  std::vector<HostKind> kinds;
  std::vector<double> quotas;
  for (int app = 1; app <= apps; ++app) {
    kinds.push_back({fmt::format("app {}", app), 1.0 + pick(9), [app, bad](const UnsentJob& job) {
                       return job.app == app && !bad->contains(job.batch);
                     }});
    const int priority = -pick(2);
    for (int user = 2 * app - 1; user <= 2 * app; ++user) {
      quotas.push_back(1 + pick(10));
      if (pick(5) == 0) bad->insert(site.submit({user, 200, app, priority, 1e12, pick(2) * 1e12}));
      site.submit({user, 5'000, app, priority});
    }
  }
  add_users(quotas);
  start(kinds, GetParam());
  warm_up(1'500, each);
  request(3'500 / static_cast<std::int64_t>(each), each);
  expect_hosts_to_find_work();

  // A test of a few thousand jobs cannot tell the shares more exactly than the array's chance contents allow.
  for (std::size_t user = 1; user < quotas.size(); user += 2) {
    const auto id = static_cast<std::int64_t>(user);
    expect_part(id, id + 1, quotas[user - 1] / (quotas[user - 1] + quotas[user]), 15);
  }
}

unsigned mixes() {
  const char* asked = std::getenv("FAIRFEED_SEEDS");  // NOLINT(concurrency-mt-unsafe): one thread
  return asked != nullptr ? static_cast<unsigned>(std::stoul(asked)) : 6;
}

INSTANTIATE_TEST_SUITE_P(Seeded, BoincMixes, testing::Range(1U, mixes() + 1));

TEST_F(BoincClasses, SharesHoldInEachClassAtFourToTenAndAThousandToOne) {
  site.sql("insert into app (id, name) values (3, 'z')");
  add_users({4, 10, 4, 10, 1'000, 1});
  for (int user = 1; user <= 6; ++user) site.submit({user, user == 6 ? 100 : 8'000, (user + 1) / 2});
  start({running(1, 5), running(2, 2), running(3, 3)});
  warm_up(1'000, 10);
  request(1'700, 10);
  expect_hosts_to_find_work();
  expect_part(1, 2, 4 / 14.0);
  expect_part(3, 4, 4 / 14.0, 10);
  expect_part(6, 5, 1 / 1'001.0, 2);
}

// Priorities, bounds and apps differ, but every host takes everything.
TEST_F(BoincClasses, JobsThatOnlyLookDifferentStayInOneClass) {
  add_users({400, 1'000, 1, 1});
  site.submit({.user = 1, .jobs = 5'000, .app = 2, .memory = 4e9});
  site.submit({.user = 2, .jobs = 11'000, .priority = 3});
  site.submit({.user = 3, .jobs = 100, .priority = 9, .memory = 1e9});
  site.submit({.user = 4, .jobs = 100, .app = 2});
  start({{"any"}});
  warm_up(500, 5);
  for (int burst = 0; burst < 100; ++burst) {
    request(40, 1, 2ms);
    request(5, 20, 2s);
    ASSERT_EQ(feed().classes().size(), 1);
  }
  expect_part(1, 2, 4 / 14.0);
  expect_part(3, 2, 1 / 1'001.0);
  expect_part(4, 2, 1 / 1'001.0);
}

TEST_F(BoincClasses, AUserWhoLackedHostsBanksNoMoreThanTheBurst) {
  add_users({1, 1});
  site.submit({.user = 1, .jobs = 9'000});
  site.submit({.user = 2, .jobs = 5'000, .app = 2});
  start({running(1, 1)}, 1, "[node.users]\norder = \"fair_share\"\nby = \"user\"\nburst = 100\n");
  request(250, 20);
  ASSERT_EQ(feed().classes().size(), 2);

  hosts().kinds = {{"any"}};
  hosts().reset_counts();
  request(100, 10);
  EXPECT_EQ(feed().classes().size(), 1) << "the same hosts now take both";
  EXPECT_LE(hosts().sent_by_user[2] - hosts().sent_by_user[1], 100);
  hosts().reset_counts();
  request(300, 10);
  expect_part(1, 2, 0.5);
}

TEST_F(BoincClasses, ABadBatchIsFoundOutWhateverItsPriorityAndThoughNothingMarksIt) {
  add_users({1});
  for (const int priority : {-1, 0, 1}) {
    SCOPED_TRACE(priority);
    site.sql("update result set server_state = 5");
    const std::int64_t bad = site.submit({.user = 1, .jobs = 300, .priority = -5 + priority});
    start({{"any", 1, [bad](const UnsentJob& job) { return job.batch != bad; }}});
    site.submit({.user = 1, .jobs = 3'000, .priority = -5});
    hosts().reread();
    warm_up(300, 10);
    request(250, 10);
    expect_hosts_to_find_work();
  }
}

// The other jobs would go first in any case, so only a probe at the same priority shows that hosts differ.
TEST_F(BoincClasses, JobsOfALowerPriorityThatFewHostsTakeDoNotFillTheArray) {
  add_users({1, 1});
  for (const double rare : {0.0, 1.0}) {
    SCOPED_TRACE(rare);
    site.sql("update result set server_state = 5");
    site.submit({.user = 1, .jobs = 3'000});
    site.submit({.user = 2, .jobs = 1'000, .app = 2, .priority = -9});
    start({running(1, 9), running(2, rare)});
    warm_up(500, 1);
    request(1'500, 1);
    expect_hosts_to_find_work();
  }
}

TEST_F(BoincClasses, RareHostsFindTheJobsThatWaitBehindTheirUsersOthers) {
  add_users({1});
  site.submit({.user = 1, .jobs = 9'000});
  site.submit({.user = 1, .jobs = 1'500, .app = 2});
  start({running(1, 9), running(2, 1)});
  warm_up(1'000, 4);
  request(1'000, 4);
  expect_hosts_to_find_work();
}

TEST_F(BoincClasses, ABatchWhoseJobsAreOnlyPartlyTooLargeGoesOn) {
  add_users({1});
  site.submit({.user = 1, .jobs = 6'000});
  site.sql("update workunit set rsc_memory_bound = 9e9 + crc32(id) % 8000 * 1e6");
  start({{"any", 1, [](const UnsentJob& job) { return job.memory <= 14.4e9; }}});
  warm_up(1'000, 4);
  request(500, 4);
  expect_hosts_to_find_work();
  for (const auto& [id, one] : feed().classes()) {
    if (one.is_untaken) {
      EXPECT_THAT(one.whose(), testing::ContainsRegex("memory bound 1[345][.0-9]* GB to 1[345]"));
    }
  }
}

TEST_F(BoincClasses, VeryRareHostsFindWorkAmongManyBadBatchesAndRaiseNoAlarm) {
  add_users({1, 1, 1});
  site.submit({.user = 1, .jobs = 20'000});
  const HostKind ordinary{"ordinary", 9,
                          [](const UnsentJob& job) { return job.app == 1 && job.memory < 1e10; }};
  start({ordinary});
  for (int batch = 0; batch < 9; ++batch) {
    site.submit({.user = 100 + batch, .jobs = 50, .memory = 1e11 * (batch + 1)});
    hosts().reread();
    request(60, 10);
  }
  site.submit({.user = 3, .jobs = 2'000, .app = 2});
  hosts().reread();
  hosts().kinds = {ordinary, running(2, 1)};
  request(100, 10);
  for (int visit = 0; visit < 3; ++visit) {
    hosts().kinds = {ordinary};
    request(200, 10);
    for (const auto& [id, one] : feed().classes()) EXPECT_FALSE(one.is_untaken && one.users.contains(3));
    hosts().kinds = {running(2, 1)};
    hosts().reset_counts();
    request(1, 10);
    EXPECT_EQ(hosts().all.jobs, 10);
  }
  pass(5min + 1s);
  for (const auto& [id, one] : feed().classes())
    EXPECT_TRUE(one.is_untaken) << "now no host has asked for long";
}

TEST_F(BoincClasses, NewcomersKeepTheirSlotsWhileOtherBatchesAreProbed) {
  for (int batch = 0; batch < 150; ++batch) site.submit({.user = 1, .jobs = 10});
  start({{"any"}});
  Ids newcomers;
  for (int user = 2; user < 10; ++user) {
    pass(400ms);
    newcomers.push_back(site.submit({.user = user}));
    pass(300ms);
    for (const std::int64_t batch : newcomers) ASSERT_EQ(slots_of(batch), 1) << "after user " << user;
  }
}

TEST_F(BoincClasses, ALimitAndARateHoldAcrossClasses) {
  add_users({1});
  site.submit({.user = 1, .jobs = 5'000});
  site.submit({.user = 1, .jobs = 5'000, .app = 2});
  start({running(1, 3), running(2, 1)}, 1, R"(root = "users"
demand = { slots = 1 }
node.users = { order = "fair_share", by = "user", each = "user" }
node.user = { limit = { slots = 30 }, rate = "100/s" }
)");
  warm_up(1'000, 2);
  ASSERT_EQ(feed().classes().size(), 2);
  for (int round = 0; round < 100; ++round) {
    request(10, 2);
    ASSERT_LE(in_array().size(), 30);
  }
  expect_hosts_to_find_work();

  hosts().reset_counts();
  for (int tick = 0; tick < 2'000; ++tick) {
    pass(10ms);
    hosts().request(5);
  }
  EXPECT_NEAR(static_cast<double>(hosts().all.jobs), 20 * 100, 130)
      << "twenty seconds' worth, the burst and the slots";
}

TEST_F(BoincClasses, BalancedRemembersFlopsAcrossARestart) {
  add_users({1, 1});
  site.submit({.user = 1, .jobs = 3'000, .flops = 1e15});
  start({{"any"}}, 1, "balanced");
  request(160, 20);
  pass(11s);
  const auto remembered = [&] {
    feed().stop();
    const std::string saved = contents_of(path() / ("fairfeed_history_" + os::host_name()));
    return nlohmann::json::parse(saved).at("histories").at(0).at("amount").get<double>();
  };
  const double before = remembered();
  site.submit({.user = 1, .jobs = 100, .flops = 1e15});
  start({{"any"}}, 1, "balanced");
  EXPECT_NEAR(remembered(), before, before / 1'000)
      << "jobs that were in the array but not sent cost nothing";

  // The first user has had a thousand times what either gets from here on.
  const auto part_of_the_first = [&] {
    site.sql("update result set server_state = 5");
    for (const int user : {1, 2}) site.submit({.user = user, .jobs = 2'000});
    start({{"any"}}, 1, "balanced");
    request(100, 20);
    return static_cast<double>(hosts().sent_by_user[1]) / 2'000;
  };
  EXPECT_NEAR(part_of_the_first(), 0.4, 0.02);
  write("fairfeed_history_" + os::host_name(), "{\"basis\":");
  EXPECT_NEAR(part_of_the_first(), 0.5, 0.02) << "with a damaged file, they start equal";
}

TEST_F(BoincClasses, ARaisedQuotaActsAtOnce) {
  add_users({1e6});
  site.submit({.user = 1, .jobs = 3'000});
  site.submit({.user = 2, .jobs = 3'000});
  start({{"any"}});
  request(25, 20);
  ASSERT_EQ(hosts().sent_by_user[2], 1);
  site.add_user(2, 1e6);
  pass(1s);
  hosts().reset_counts();
  request(75, 20);
  EXPECT_NEAR(static_cast<double>(hosts().sent_by_user[2]), 700, 15) << "half, but for the array's hundred";
}

TEST_F(BoincClasses, TargetedJobsCountAsSent) {
  add_users({1, 1});
  for (const int user : {1, 2}) site.submit({.user = user, .jobs = 1'000});
  const std::int64_t early = site.submit({.user = 1, .jobs = 100});
  site.sql(fmt::format("update workunit set transitioner_flags = 2 where batch = {}", early));
  start({{"any"}});
  const std::int64_t late = site.submit({.user = 1, .jobs = 100});
  site.sql(fmt::format("update workunit set transitioner_flags = 2 where batch = {}", late));
  site.sql(fmt::format("update result set server_state = 4 where batch >= {}", early));
  pass(3s);
  EXPECT_EQ(feed().users().at(1).sent, 200);
  request(50, 20);
  EXPECT_NEAR(static_cast<double>(hosts().sent_by_user[1]), 400, 15);
}

}  // namespace
}  // namespace fairfeed::test

// Usage, budgets and recurring jobs, over weeks of a driven clock.
#include <absl/time/time.h>

#include "machines.h"
#include "queue/cron.h"

namespace fairfeed::test {
namespace {

class Month : public Machines {
 protected:
  void give_each_user_a_budget() {
    write("budget.toml", R"(root = "users"
node.users = { order = "fair_share", by = "user", each = "user" }
node.user = { budget = { gpus = "10h", per = "2d" } }
)");
    restart();
    apply("budget.toml");
  }

  static Job lasting(const std::string& user, int gpus, std::chrono::hours time,
                     core::Duration arrival = {}) {
    return {user, gpus, time, arrival, {{"labels", {{"estimate", fmt::format("{}h", time.count())}}}}};
  }
};

TEST_F(Month, ASpentBudgetHoldsOnlyItsUserAndTheSimulatorAgrees) {
  give_each_user_a_budget();
  const std::vector<Job> jobs{lasting("ann", 4, 3h), lasting("ann", 4, 1h), lasting("bob", 4, 1h, 5h)};
  const std::vector<Start> starts = run(jobs, {4});
  EXPECT_EQ(starts[2].second, 5 * 3'600);
  // Twelve GPU-hours were spent, of which the first two leave the period half an hour after it has passed.
  EXPECT_NEAR(starts[1].second, 48.5 * 3'600, 1'800);
  EXPECT_NEAR(simulate(jobs, {4}, "budget.toml").at(1).second, starts[1].second, 1);
}

TEST_F(Month, WhyNamesASpentBudgetEvenAfterARestart) {
  give_each_user_a_budget();
  run({lasting("ann", 4, 3h)}, {4});
  pass(1h);
  lease_on({4});
  EXPECT_EQ(
      call("POST", "/v1/forecast", {{"payload", "1"}, {"user", "ann"}, {"need", {{"gpus", 1}}}})["cause"],
      "budget");
  call("POST", "/v1/jobs", {{"jobs", {{{"payload", "1"}, {"user", "ann"}, {"need", {{"gpus", 1}}}}}}});
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(lease_on({4}), testing::IsEmpty());
    const json why = call("GET", "/v1/jobs/2/why");
    EXPECT_EQ(why["cause"], "budget") << why;
    EXPECT_NEAR(why["starts_in"], 44.5 * 3'600, 1'800);
    restart();
  }
}

TEST_F(Month, UsageCountsGpusAndOutlastsItsJobs) {
  restart();
  call("POST", "/v1/share", {{"user", "ann"}, {"share", 1}, {"labels", {{"team", "vision"}}}});
  run({lasting("ann", 4, 20h), lasting("bob", 1, 20h)}, {4});
  const auto report = [&] { return call("GET", "/v1/usage")["rows"]; };
  const json before = report();
  ASSERT_EQ(before.size(), 2);
  EXPECT_NEAR(before[0]["gpu_hours"], 80, 1e-6);
  EXPECT_NEAR(before[1]["gpu_hours"], 20, 1e-6);
  EXPECT_NEAR(before[1]["mean_wait"], 20 * 3'600, 1e-3);
  for (int days = 0; days < 40; ++days) {
    pass(24h);
    restart();
  }
  ASSERT_THAT(call("GET", "/v1/jobs")["jobs"], testing::IsEmpty());
  for (std::size_t row = 0; row < 2; ++row) {
    for (const char* name : {"gpu_hours", "cpu_hours", "jobs", "max_wait"})
      EXPECT_NEAR(report()[row][name], before[row][name], 1e-3);
  }
  EXPECT_THAT(sh("fairfeed usage --queue . --since 2001-01-01 --by team --csv").out,
              testing::HasSubstr("\nvision,80.0"));
  // The clock began at 16:00 on 19 August 2015.
  EXPECT_THAT(sh("fairfeed usage --queue . --since 2015-08 --until 2015-08-19 --csv").out,
              testing::HasSubstr("\nann,32.0"));
}

TEST_F(Month, AScheduleFiresOnceAndSkipsATimeThatWouldOverlap) {
  restart();
  call("POST", "/v1/schedules", {{"name", "hourly"}, {"cron", "@hourly"}, {"job", {{"payload", "0"}}}});
  const auto jobs_after = [&](core::Duration time) {
    pass(time);
    for (int round = 0; round < 3; ++round) restart();
    return call("GET", "/v1/jobs")["jobs"].size();
  };
  EXPECT_EQ(jobs_after(59min), 0);
  EXPECT_EQ(jobs_after(1min), 1);
  EXPECT_EQ(jobs_after(1h), 1);
  EXPECT_THAT(call("GET", "/v1/schedules")["schedules"][0]["note"],
              testing::HasSubstr("job 1 had not ended"));
  call("POST", "/v1/cancel", {{"ids", {1}}});
  EXPECT_EQ(jobs_after(10h), 2) << "the times that were missed fire once in all";
}

std::vector<std::string> next_times(const std::string& expression, const std::string& from, int count) {
  absl::Time start;
  absl::ParseTime("%Y-%m-%d %H:%M", from, &start, nullptr);
  job::WallTime time{std::chrono::seconds{absl::ToUnixSeconds(start)}};
  std::vector<std::string> times;
  for (const queue::Cron cron{expression, "Europe/Paris"}; count > 0; --count) {
    time = cron.next_after(time).value();
    times.push_back(absl::FormatTime("%m-%d %H:%M", absl::FromChrono(time), absl::UTCTimeZone()));
  }
  return times;
}

// All these times are in UTC. In 2027 the clocks of Paris go forward on 28 March, and back on 31 October.
TEST(Cron, FiresOnceADayAcrossChangesOfTheClocks) {
  using testing::ElementsAre;
  EXPECT_THAT(next_times("30 2 * * *", "2027-03-27 00:00", 3),
              ElementsAre("03-27 01:30", "03-28 01:00", "03-29 00:30"));
  EXPECT_THAT(next_times("30 2 * * *", "2027-10-30 00:00", 3),
              ElementsAre("10-30 00:30", "10-31 00:30", "11-01 01:30"));
  EXPECT_THAT(next_times("0 * * * *", "2027-10-30 23:30", 3),
              ElementsAre("10-31 00:00", "10-31 01:00", "10-31 02:00"));
  EXPECT_THAT(next_times("0 12 13 * fri", "2027-01-07 00:00", 3),
              ElementsAre("01-08 11:00", "01-13 11:00", "01-15 11:00"));
  EXPECT_THAT(next_times("*/20 9-9 1 feb *", "2027-01-07 00:00", 2),
              ElementsAre("02-01 08:00", "02-01 08:20"));
}

TEST(Cron, RefusesWhatItCannotRead) {
  for (const char* wrong :
       {"", "* * * *", "60 * * * *", "*/0 * * * *", "* * 0 * *", "a * * * *", "@reboot", "* * * * * *"})
    EXPECT_THROW(queue::Cron(wrong, "UTC"), job::Refusal) << wrong;
  for (const char* wrong : {"Europe/Pariss", "../../etc/passwd", "/dev/zero"})
    EXPECT_THROW(queue::Cron("@daily", wrong), job::Refusal) << wrong;
}

}  // namespace
}  // namespace fairfeed::test

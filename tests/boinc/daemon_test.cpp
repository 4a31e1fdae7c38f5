// Starting, stopping and failures.
#include <sys/shm.h>

#include <csignal>

#include "admin.h"

namespace fairfeed::test {
namespace {

class BoincDaemon : public Admin {
 protected:
  BoincDaemon() { site.submit({.user = 1, .jobs = 1'000}); }
  [[nodiscard]] bool has_segment() const { return ::shmget(site.key(), 0, 0) >= 0; }
};

TEST_F(BoincDaemon, StopsAsBoincsDaemonsDoAndLeavesNothing) {
  site.start_feeder();
  EXPECT_EQ(site.stop_feeder(), 0);
  EXPECT_THAT(lines_of(site.log()).back(),
              testing::MatchesRegex(R"([0-9-]{10} [0-9:]{8}\.[0-9]{4} UTC  Quitting due to SIGHUP)"));
  EXPECT_FALSE(has_segment());

  Process& feeder = site.start_feeder();
  write("stop_daemons", "");
  EXPECT_EQ(feeder.wait(), 0);
  EXPECT_FALSE(has_segment());
  EXPECT_TRUE(has("stop_daemons"));
  EXPECT_EQ(sh("ls").out.find("fairfeed"), std::string::npos);
}

TEST_F(BoincDaemon, AnswersPrometheusAndLogsInJson) {
  site.start_feeder({"--listen", "127.0.0.1:0", "--log-format", "json"});
  take({.jobs = 30});
  write("feeder.json", site.log());
  const Printed found = sh("jq -r .message feeder.json | grep -o 'http://[0-9.:]*'");
  ASSERT_EQ(found.err, "");
  const std::string url = lines_of(found.out).at(0);
  EXPECT_TRUE(eventually([&] {
    return sh("curl -sf " + url +
              "/metrics | tee metrics | grep -Fx 'fairfeed_boinc_user_sent_jobs_total{user=\"1\"} 30'")
               .code == 0;
  })) << read("metrics");
  EXPECT_EQ(sh("promtool check metrics <metrics 2>&1").out, "");
  EXPECT_EQ(sh("for path in healthz readyz '' v1/status; do curl -so /dev/null -w '%{http_code} ' " + url +
               "/$path; done")
                .out,
            "200 200 404 404 ");
}

class BoincOutage : public Admin {
 protected:
  BoincOutage() : Admin({.server = {.port = true, .to_be_killed = true}}) {}
};

TEST_F(BoincOutage, RidesOutAKilledDatabase) {
  site.submit({.user = 1, .jobs = 1'000});
  site.configure(fmt::format("<db_host>127.0.0.1:{}</db_host>", site.server().port()));
  site.submit({.user = 2, .jobs = 1'000});
  site.start_feeder();
  take({.jobs = 500});
  site.server().kill();
  ASSERT_TRUE(logs("trying again"));

  // A scheduler empties some slots, and cannot mark their jobs.
  for (std::size_t slot = 0; slot < 10; ++slot) Slots{site}.state(slot) = 0;
  site.server().start();
  EXPECT_THROW(site.sql("select 1"), boinc::DatabaseError);
  site.submit({.user = 3, .jobs = 100});
  take({.jobs = 1'600});
  EXPECT_TRUE(eventually([&] { return status_of(1)["sent"] == 1'000 && status_of(2)["sent"] == 1'000; }));
  EXPECT_TRUE(logs("the database is back"));
}

TEST_F(BoincDaemon, GoesOnPastACancelledJobThatIsLocked) {
  site.start_feeder();
  boinc::Log quiet{0};
  boinc::Connection other{Server::login(), quiet};
  other.query("begin");
  other.query("select id from result where id = 3 for update");
  site.sql("update workunit set error_mask = 16 where id = 3");
  ASSERT_TRUE(eventually([&] { return !is_in_array(3); }));
  take({.jobs = 999});
  EXPECT_TRUE(logs("cannot retire cancelled jobs for now"));
}

TEST_F(BoincDaemon, ResetsASlotOnlyOnceItsSchedulerIsDead) {
  site.start_feeder();
  const Slots slots{site};
  std::optional<Process> scheduler;
  const pid_t pid = scheduler.emplace([] { ::pause(); }).pid();
  slots.state(7) = pid;
  take({.jobs = 300});
  EXPECT_EQ(slots.state(7), pid);

  scheduler.reset();
  take({.jobs = 700});
  EXPECT_TRUE(logs(fmt::format("slot 7 was held by process {}, which is dead", pid)));
}

TEST_F(BoincDaemon, ComesBackFromAKillButLeavesALiveFeederAlone) {
  site.start_feeder();
  take({.jobs = 400});
  const Printed second = sh("fairfeed-boinc --layout master");
  EXPECT_EQ(second.code, 2);
  EXPECT_THAT(second.err, HasSubstr(fmt::format("[CRITICAL] process {} is feeding", site.feeder().pid())));

  site.feeder().send(SIGKILL);
  site.feeder().wait();
  const Printed status = sh("fairfeed-boinc status");
  EXPECT_EQ(status.code, 1);
  EXPECT_THAT(status.out, HasSubstr("no feeder is running"));
  site.start_feeder();
  take({.jobs = 600});
}

TEST_F(BoincDaemon, WaitsForAnOldFeederThatIsSlowToStop) {
  const Process old{[&] {
    ::shmat(::shmget(site.key(), 4'096, IPC_CREAT | 0600), nullptr, 0);
    eventually([&] { return site.log().find("waiting for process") != std::string::npos; });
  }};
  ASSERT_TRUE(eventually([&] { return has_segment(); }));
  site.start_feeder();
  take({.jobs = 200});
}

TEST_F(BoincDaemon, StopsIfItsSegmentIsRemoved) {
  Process& feeder = site.start_feeder();
  ::shmctl(::shmget(site.key(), 0, 0), IPC_RMID, nullptr);
  EXPECT_EQ(feeder.wait(), 3);
}

TEST_F(BoincDaemon, DumpsTheSlotsOnASignalAndLogsByLevel) {
  site.start_feeder({"-d", "1"}).send(SIGUSR1);
  ASSERT_TRUE(logs(" 99 "));
  EXPECT_EQ(lines_of(site.log()).size(), 101);
  site.start_feeder({"-debug_level", "4"});
  EXPECT_TRUE(logs("[debug] query: select"));
}

TEST_F(BoincDaemon, CheckChangesNothingAndShowsNamesAsText) {
  site.add_user(1, 3, "a\x1b[2J\"b");
  site.submit({.user = 0, .jobs = 5});
  site.sql("update workunit set error_mask = 16 where id <= 10");
  const std::int64_t updates = site.sql("show global status like 'Handler_update'")[0].whole(1U);
  const std::string files = sh("ls").out;

  const Printed text = sh("fairfeed-boinc check --layout 1.6");
  EXPECT_EQ(text.code, 0);
  EXPECT_THAT(text.out, Not(HasSubstr("\x1b")));
  EXPECT_EQ(nlohmann::json::parse(sh("fairfeed-boinc check --layout 1.4 --json").out).at("users"),
            nlohmann::json::parse(R"([
      {"user": 0, "name": null, "share": 1, "unsent": 5, "skipped": 0, "next": 5},
      {"user": 1, "name": "a\u001b[2J\"b", "share": 3, "unsent": 1000, "skipped": 10, "next": 990}])"));
  EXPECT_EQ(site.sql("show global status like 'Handler_update'")[0].whole(1U), updates);
  EXPECT_EQ(sh("ls").out, files);
  EXPECT_FALSE(has_segment());
}

}  // namespace
}  // namespace fairfeed::test

// A queue whose file has bad pages.
#include <csignal>
#include <fstream>
#include <random>
#include <thread>

#include "store/sqlite/driver.h"
#include "support/team.h"

namespace fairfeed::test {
namespace {

// It has 300 jobs that are done, 600 that wait, one that is running and 100 that come after that.
class Damage : public Team {
 protected:
  Damage() {
    serve();
    add("ann", 300, {{"batch", "done"}});
    Json tokens;
    for (const Json& leased : lease({{"max", 300}, {"wait", 30}})) tokens.push_back(leased["lease"]);
    api("POST", "/v1/complete", {{"leases", tokens}});
    add("bob", 601);
    lease();
    add("cy", 100, {{"after", {301}}});
    server->send(SIGTERM);
    server->wait();
    ok("cp -r shared sound");
  }

  [[nodiscard]] std::vector<std::int64_t> pages(const std::string& condition) const {
    std::vector<std::int64_t> all;
    store::sqlite::connect(path() / "sound/queue.db")
        .prepare("SELECT pageno FROM dbstat WHERE name NOT IN ('sqlite_schema', 'sqlite_master') AND " +
                 condition)
        .with()
        .each([&](const store::Statement& row) { all.push_back(row.integer(0)); });
    return all;
  }

  void spoil(std::int64_t page) const {
    std::fstream{path() / "shared/queue.db"}.seekp((page - 1) * 4'096) << std::string(4'096, '\xFF');
  }
  void spoil_a_leaf_of(const std::string& table) const {
    const std::vector<std::int64_t> leaves = pages("pagetype = 'leaf' AND name = '" + table + "'");
    spoil(leaves.at((leaves.size() - 1) / 2));
  }

  /// Runs all that can be run of the salvaged queue, and returns what `export` said with the totals.
  Json salvage_and_run() {
    Json said = Json::parse(ok("fairfeed export --salvage --json saved"));
    ok("rm -r shared && fairfeed import saved");
    serve();
    EXPECT_TRUE(eventually([&] {
      Json tokens;
      for (const Json& leased : lease({{"max", 1'000}})) tokens.push_back(leased["lease"]);
      if (!tokens.is_null()) api("POST", "/v1/complete", {{"leases", tokens}});
      return total()["queued"] == 0;
    }));
    said["total"] = total();
    EXPECT_THAT(read("serve.log"), Not(HasSubstr("cannot")));
    kill_server();
    return said;
  }
};

TEST_F(Damage, IsToldOnceAndStatusStillAnswers) {
  spoil_a_leaf_of("waiting");
  serve("-j 0");
  spawn("fairfeed work -j 1 --exec true");
  EXPECT_TRUE(eventually([&] { return !api("GET", "/v1/status")["damage"].is_null(); }));
  std::this_thread::sleep_for(std::chrono::seconds{3});  // in which it tries again
  EXPECT_THAT(ok("fairfeed status"), HasSubstr("is damaged, in the table"));
  EXPECT_EQ(ok("grep -v serving serve.log | grep -c ."), "1") << read("serve.log");
  expect_refused("fairfeed export saved", "--salvage", 3);
}

TEST_F(Damage, ToOldJobsStopsNoNewOnes) {
  spoil(pages("pagetype = 'leaf' AND name = 'job'").at(1));
  serve();
  expect_refused("fairfeed jobs --batch done", "is damaged, in the table job", 3);
  EXPECT_EQ(next_users(2), "bb");
  EXPECT_TRUE(api("GET", "/v1/status")["failure"].is_null());
}

TEST_F(Damage, ToTheLinesLosesNoJob) {
  for (const char* table : {"waiting", "held", "dependency"}) spoil_a_leaf_of(table);
  const Json said = salvage_and_run();
  EXPECT_EQ(said["damaged"], Json({"dependency", "held", "waiting"}));
  EXPECT_EQ(said["total"]["done"], 1'001);
}

TEST_F(Damage, ToTheResultsRunsNoJobAgain) {
  spoil_a_leaf_of("attempt");
  const Json said = salvage_and_run();
  EXPECT_GT(said["failed"], 0);
  EXPECT_EQ(said["total"]["failed"], said["failed"]);
  EXPECT_EQ(said["total"]["done"], 1'001 - said["failed"].get<int>());
}

TEST_F(Damage, ToItsEndIsSalvagedAndNoIdIsGivenTwice) {
  std::filesystem::resize_file(
      path() / "shared/queue.db",
      4'096 * static_cast<std::uintmax_t>(std::ranges::max(pages("name = 'job'")) - 2));
  expect_refused("fairfeed serve", "--salvage");
  const Json said = salvage_and_run();
  EXPECT_LT(said["jobs"], 1'001);
  EXPECT_GT(said["jobs"], 800);
  EXPECT_EQ(ok("fairfeed submit --payload p"), "1002");
}

TEST_F(Damage, ToItsHeaderIsNamed) {
  spoil(1);
  expect_refused("fairfeed export --salvage saved", "its header or its list of tables is damaged");
}

TEST_F(Damage, ToAnyPagesLeavesAQueueThatRunsToItsEnd) {
  std::minstd_rand random{3};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same each time
  const std::vector<std::int64_t> all = pages("pagetype = 'leaf'");
  const std::vector<std::int64_t> of_jobs = pages("pagetype = 'leaf' AND name = 'job'");
  for (int round = 0; round < 12 && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    ok("rm -r shared && cp -r sound shared");
    std::int64_t lost_at_most = 0;
    for (int count = 0; count < 6; ++count) {
      const std::int64_t page = all[random() % all.size()];
      spoil(page);
      lost_at_most += 100 * std::ranges::count(of_jobs, page);
    }
    const Json said = salvage_and_run();
    EXPECT_GE(said["jobs"], 1'001 - lost_at_most);
    EXPECT_EQ(said["total"]["done"].get<int>() + said["total"]["failed"].get<int>(), said["jobs"]);
  }
}

}  // namespace
}  // namespace fairfeed::test

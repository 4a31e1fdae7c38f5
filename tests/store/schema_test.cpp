#include "store/sqlite/schema.h"

#include <map>
#include <vector>

#include <gmock/gmock.h>

#include "store/source.h"
#include "store/sqlite/driver.h"
#include "support/queue.h"
#include "text/input_error.h"

namespace fairfeed::store {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<const char*> steps_and(std::initializer_list<const char*> later) {
  std::vector<const char*> steps{sqlite::schema_steps().begin(), sqlite::schema_steps().end()};
  steps.insert(steps.end(), later);
  return steps;
}

void expect_refused_untouched(const test::Scratch& folder, const std::string& cause) {
  const auto files = [&] {
    std::map<std::string, std::string> all;
    for (const auto& file : std::filesystem::directory_iterator{folder.path()}) {
      all[file.path()] = test::contents_of(file);
    }
    return all;
  };
  const auto before = files();
  EXPECT_THAT([&] { open_queue(folder.path()); }, ThrowsMessage<text::InputError>(HasSubstr(cause)));
  EXPECT_TRUE(files() == before);
}

TEST(Schema, AMigrationKeepsTheJobs) {
  test::Queue queue;
  queue.submit({{"ann", 3}});
  const auto steps = steps_and({"ALTER TABLE job ADD extra INTEGER", "UPDATE job SET extra = 2"});
  sqlite::migrate(queue.database, steps);
  sqlite::migrate(queue.database, steps);
  EXPECT_EQ(queue.database.integer("SELECT sum(extra) FROM job"), 6);
  EXPECT_EQ(queue.database.integer("PRAGMA user_version"), steps.size());
}

TEST(Schema, AQueueOfVersion1OpensWhole) {
  const test::Scratch folder;
  {
    Database old = sqlite::connect(folder.path() / "queue.db");
    sqlite::migrate(old, sqlite::schema_steps().first(1));
    old.execute(R"sql(
      INSERT INTO submission VALUES (1, 0);
      INSERT INTO file VALUES (1, 'jobs.csv');
      INSERT INTO stream VALUES (1, '["ann"]');
      INSERT INTO job SELECT column1, NULL, NULL, 'ann', 'true', 0, 3, column1, 1, 2500000, 1, 1, column1, NULL, NULL
        FROM (VALUES (1), (2), (3));
      INSERT INTO waiting VALUES (1, -1, 1, 2500000, 2, 1, 1);
      INSERT INTO claim VALUES (2, 1, 0, 0);
      INSERT INTO attempt VALUES (3, 1, 1, 0, 0, 5, 5))sql");
  }
  Database queue = open_queue(folder.path());
  EXPECT_EQ(count_users(queue).at(0).done, 1);
  test::RunStore store{queue};
  EXPECT_EQ(store.tallies.of("ann").unfinished, 2);
  EXPECT_EQ(store.claims.all().at(0).job, job::JobId{2});
  const std::vector<feeder::Row> rows = store.lines->page({feeder::StreamId{1}, {}, 9});
  ASSERT_EQ(rows.size(), 1);
  EXPECT_EQ(rows[0].place, (feeder::Place{1, job::JobId{1}}));
  EXPECT_EQ(rows[0].cost, core::Cost{2.5});
  EXPECT_EQ(std::tie(rows[0].tries.attempts, rows[0].tries.failures, rows[0].tries.losses),
            std::tuple(2, 1, 1));
}

TEST(Schema, AMigrationThatFailsChangesNothing) {
  test::Queue queue;
  queue.submit({{"ann", 3}});
  EXPECT_THROW(sqlite::migrate(queue.database, steps_and({"DELETE FROM job", "not SQL"})), DatabaseError);
  EXPECT_EQ(queue.total().jobs, 3);
  EXPECT_EQ(queue.database.integer("PRAGMA user_version"), sqlite::schema_steps().size());
}

TEST(Schema, AQueueFromANewerReleaseIsRefusedUntouched) {
  const test::Scratch folder;
  {
    Database newer = open_queue(folder.path());
    sqlite::migrate(newer, steps_and({"CREATE TABLE later (x)"}));
  }
  expect_refused_untouched(folder, "this queue is from a newer fairfeed");
}

TEST(Schema, AnotherProgramsFileIsRefusedUntouched) {
  const test::Scratch folder;
  sqlite::connect(folder.path() / "queue.db").execute("CREATE TABLE theirs (x)");
  expect_refused_untouched(folder, "this is not a fairfeed queue");
  folder.write("queue.db", std::string(5'000, 'x'));
  expect_refused_untouched(folder, "this is not a fairfeed queue");
}

TEST(Schema, EveryCommitIsSynced) {
  const test::Scratch folder;
  constexpr int full = 2;
  EXPECT_EQ(open_queue(folder.path()).integer("PRAGMA synchronous"), full);
}

}  // namespace
}  // namespace fairfeed::store

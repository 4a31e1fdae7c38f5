#include "store/import.h"

#include <algorithm>
#include <map>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "store/source.h"
#include "support/queue.h"

namespace fairfeed::store {
namespace {

using test::Jobs;
using test::Queue;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr auto resume = true;

// Claims the first stream's jobs, and returns their ids in order.
std::vector<std::string> line_up(Queue& queue) {
  test::RunStore store{queue.database};
  Source source{store, {"jobs"}};
  std::vector<std::string> ids;
  for (const auto& job : source.commit({.claims = source.page(feeder::StreamId{1}, {}, 100)}))
    ids.push_back(job.id);
  return ids;
}

TEST(Import, TheSameJobsAgainAddNothing) {
  Queue queue;
  const std::vector<Jobs> jobs{{"ann", 3}, {.user = "bob", .id = "b"}};
  EXPECT_THAT(queue.submit(jobs, resume), FieldsAre(4, 0, 0));
  EXPECT_THAT(queue.submit(jobs, resume), FieldsAre(0, 4, 0));
  EXPECT_THAT(queue.submit({{"ann", 3}}), FieldsAre(3, 0, 0));
}

RC_GTEST_PROP(Import, AfterAnyEditsACommandIsQueuedAsOftenAsOneVersionListedIt, ()) {
  Queue queue;
  std::map<std::string, std::int64_t> most;
  for (int version = 0; version < 3; ++version) {
    std::vector<Jobs> jobs;
    std::map<std::string, std::int64_t> listed;
    for (const char name :
         *rc::gen::resize(12, rc::gen::container<std::string>(rc::gen::inRange('a', 'e')))) {
      jobs.push_back({"ann", 1, {name}});
      most[{name}] = std::max(most[{name}], ++listed[{name}]);
    }
    queue.submit(jobs, resume);
  }
  std::map<std::string, std::int64_t> queued;
  Statement query = queue.database.prepare("SELECT command FROM waiting JOIN job ON id = waiting.job");
  while (query.step()) ++queued[std::string{query.text(0)}];
  RC_ASSERT(queued == most);
}

TEST(Import, AKnownJobTakesItsNewPriority) {
  Queue queue;
  queue.submit({{.user = "ann", .id = "a"}, {.user = "ann", .id = "b"}}, resume);
  queue.submit({{.user = "ann", .id = "a"}, {.user = "ann", .id = "b", .priority = 1}}, resume);
  EXPECT_THAT(line_up(queue), ElementsAre("b", "a"));
}

TEST(Import, ADuplicateIdPointsAtTheFirstAndNothingIsStored) {
  Queue queue;
  const auto submit = [&] { queue.submit({{"ann", 2}, {.user = "bob", .count = 2, .id = "x"}}, resume); };
  EXPECT_THAT(submit, ThrowsMessage<std::invalid_argument>(
                          HasSubstr("duplicate id \"x\", first used at jobs.csv:3")));
  EXPECT_EQ(queue.total().jobs, 0);
}

TEST(Import, AnIdInTheQueueCannotTakeAnotherCommand) {
  Queue queue;
  queue.submit({{"ann", 1, "make", "x"}}, resume);
  const auto submit = [&] { queue.submit({{"ann", 1, "make clean", "x"}}, resume); };
  EXPECT_THAT(submit,
              ThrowsMessage<std::invalid_argument>(HasSubstr("the queue has another job with the id \"x\"")));
}

TEST(Import, AJobWithNoIdGetsItsNumberUnlessThatIsTaken) {
  Queue queue;
  queue.submit({{"ann", 2}, {.user = "ann", .id = "2"}});
  EXPECT_THAT(line_up(queue), ElementsAre("1", "job-2", "2"));
}

TEST(Import, TextStaysText) {
  Queue queue;
  const std::string text = "x'); DROP TABLE job; --\"";
  queue.submit({{text, 1, text, text}});
  EXPECT_THAT(line_up(queue), ElementsAre(text));
  EXPECT_EQ(count_users(queue.database).at(0).user, text);
}

}  // namespace
}  // namespace fairfeed::store

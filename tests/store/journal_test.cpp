// What is kept in a journal reads back as it was, however often that has been folded or rewritten.
#include <random>

#include <gmock/gmock.h>

#include "store/store.h"
#include "support/queue.h"

namespace fairfeed::store {
namespace {

TEST(Journal, ClaimsAndTalliesOutlastRollbacksAndFolds) {
  test::Queue queue;
  Tables tables{queue.database, Mode::shared};
  Transaction& writer = tables.transaction;
  std::minstd_rand random{5};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same each time
  using Held = std::map<JobId, std::pair<std::string, bool>>;
  Held held;
  std::int64_t done = 0;
  for (int commit = 1; commit <= 5'000; ++commit) {
    Held next = held;
    const JobId job{static_cast<std::int64_t>(random() % 30)};
    writer.begin();
    const std::string user = std::to_string(random() % 7);
    std::array events{job::Event{0, job, State::running, State::done, user}};
    tables.tallies.count(events);
    tables.events.record(events, WallTime{core::Duration{commit}});
    if (!next.contains(job)) {
      next[job] = {std::string(random() % 4, 'h') + std::to_string(commit), false};
      tables.claims.add({job, {1}, next[job].first, job::WallTime{}});
    } else if (random() % 3 == 0) {
      writer.begin_savepoint();
      tables.claims.cancel(job);
      const bool keeps = random() % 2 == 0;
      keeps ? writer.release_savepoint() : writer.roll_back_savepoint();
      next[job].second = next[job].second || keeps;
    } else {
      ASSERT_EQ(tables.claims.find(job)->cancelled, next.extract(job).mapped().second);
      tables.claims.remove(job, 1);
    }
    if (random() % 100 == 0) {
      writer.roll_back();
    } else {
      writer.commit();
      held = next;
      ++done;
    }
  }
  Tables afresh{queue.database, Mode::shared};
  Held stored;
  for (const Claim& claim : afresh.claims.all()) stored[claim.job] = {claim.holder, claim.cancelled};
  EXPECT_EQ(stored, held);
  EXPECT_EQ(afresh.tallies.total().done, done);
  EXPECT_EQ(afresh.events.last(), done);
  EXPECT_LT(queue.database.integer("SELECT count(*) FROM journal"), 4'100);
}

}  // namespace
}  // namespace fairfeed::store

// What is kept in a journal reads back as it was, however often that has been folded or rewritten.
#include <random>

#include <gmock/gmock.h>

#include "store/shared/writer.h"
#include "support/queue.h"

namespace fairfeed::store {
namespace {

TEST(Journal, ClaimsAndTalliesOutlastRollbacksAndFolds) {
  test::Queue queue;
  Writer writer{queue.database};
  std::minstd_rand random{5};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same each time
  using Held = std::map<JobId, std::pair<std::string, bool>>;
  Held held;
  std::int64_t done = 0;
  for (int commit = 1; commit <= 5'000; ++commit) {
    Held next = held;
    const JobId job{static_cast<std::int64_t>(random() % 30)};
    writer.begin();
    ++writer.tallies().add_to(std::to_string(random() % 7)).done;
    if (!next.contains(job)) {
      next[job] = {std::string(random() % 4, 'h') + std::to_string(commit), false};
      writer.claims().add({job, {1}, next[job].first, feeder::WallTime{}});
    } else if (random() % 3 == 0) {
      writer.begin_part();
      writer.claims().cancel(job);
      const bool keeps = random() % 2 == 0;
      keeps ? writer.keep_part() : writer.undo_part();
      next[job].second = next[job].second || keeps;
    } else {
      ASSERT_EQ(writer.claims().remove(job, 1), next.extract(job).mapped().second);
    }
    if (random() % 100 == 0) {
      writer.roll_back();
    } else {
      writer.commit();
      held = next;
      ++done;
    }
  }
  Held stored;
  for (const Claim& claim : Claims{queue.database}.all()) stored[claim.job] = {claim.holder, claim.cancelled};
  EXPECT_EQ(stored, held);
  EXPECT_EQ(Tallies{queue.database}.total().done, done);
  EXPECT_LT(queue.database.integer("SELECT count(*) FROM journal"), 4'100);
}

}  // namespace
}  // namespace fairfeed::store

// A stream that has emptied is deleted, and nothing is kept for it.
#include <gmock/gmock.h>

#include "store/source.h"
#include "support/queue.h"

namespace fairfeed::store {
namespace {

class EmptiedStreams : public testing::Test {
 protected:
  // The streams of ann, bob, cy and di are 1 to 4, and only bob's has a job left.
  static Database& filled(test::Queue& queue) {
    queue.submit({{"ann"}, {"bob"}, {"cy"}, {"di"}});
    queue.database.execute("DELETE FROM waiting WHERE stream <> 2");
    return queue.database;
  }

  test::Queue queue_;
  test::RunStore store_{filled(queue_)};
};

TEST_F(EmptiedStreams, ThoseInTheRangeAreDeletedAndToldOfOnce) {
  store_.streams.delete_empty(StreamId{0}, StreamId{3});
  EXPECT_THAT(store_.streams.take_deleted(), testing::UnorderedElementsAre(StreamId{1}, StreamId{3}));
  EXPECT_THAT(store_.streams.take_deleted(), testing::IsEmpty());
  EXPECT_EQ(queue_.database.integer("SELECT count(*) FROM stream"), 2);
}

TEST_F(EmptiedStreams, TheSourceLetsGoOfThemWithItsNews) {
  Source source{store_, {.basis = "jobs"}};
  store_.streams.delete_empty(StreamId{0}, StreamId{3});
  EXPECT_THAT(source.news(), testing::IsEmpty());
  EXPECT_THAT(store_.streams.take_deleted(), testing::IsEmpty());
}

}  // namespace
}  // namespace fairfeed::store

// A stream that has emptied is deleted, and nothing is kept for it.
#include <gmock/gmock.h>

#include "store/shared/shared_source.h"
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
  Writer writer_{filled(queue_)};
};

TEST_F(EmptiedStreams, ThoseInTheRangeAreDeletedAndToldOfOnce) {
  writer_.delete_empty_streams(StreamId{0}, StreamId{3});
  EXPECT_THAT(writer_.take_deleted_streams(), testing::UnorderedElementsAre(StreamId{1}, StreamId{3}));
  EXPECT_THAT(writer_.take_deleted_streams(), testing::IsEmpty());
  EXPECT_EQ(queue_.database.integer("SELECT count(*) FROM stream"), 2);
}

TEST_F(EmptiedStreams, TheSourceLetsGoOfThemWithItsNews) {
  Jobs jobs{writer_, {}};
  SharedSource source{writer_, jobs, {.basis = "jobs"}};
  writer_.delete_empty_streams(StreamId{0}, StreamId{3});
  EXPECT_THAT(source.news(), testing::IsEmpty());
  EXPECT_THAT(writer_.take_deleted_streams(), testing::IsEmpty());
}

}  // namespace
}  // namespace fairfeed::store

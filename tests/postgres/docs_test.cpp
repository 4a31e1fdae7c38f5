#include "support/manual.h"
#include "support/postgres.h"

namespace fairfeed::test {
namespace {

using PostgresDocs = Reader;

// Each line has a shell of its own, so the page's `export` is done for it, with the test's own database.
TEST_F(PostgresDocs, ExamplesDoWhatTheyShow) {
  const Postgres postgres;
  queue_name = postgres.url();
  for (const Block& block : blocks_in("docs/postgresql.md")) follow(block.lines);
  EXPECT_TRUE(has("serve.pid"));
}

}  // namespace
}  // namespace fairfeed::test

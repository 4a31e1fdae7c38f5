// Runs the examples in docs/boinc.md, on the project that they show.
#include "admin.h"

namespace fairfeed::test {
namespace {

using BoincDocs = Admin;

TEST_F(BoincDocs, ExamplesDoWhatTheyShow) {
  site.add_user(1, 4, "ann");
  site.add_user(2, 10, "bob");
  site.submit({.user = 1, .jobs = 20'000});
  site.submit({.user = 2, .jobs = 20'000});
  site.submit({.user = 0, .jobs = 100});
  build("cgi-bin/cgi");
  std::filesystem::create_symlink(FAIRFEED_BUILD "/fairfeed-boinc", path() / "bin/fairfeed-boinc");

  int examples = 0;
  for (const Block& block : blocks_in("docs/boinc.md")) {
    if (block.language == "console") follow(block.lines);
    examples += static_cast<int>(block.language == "console");
    if (block.language != "xml") continue;
    site.start_feeder({"-d", "3"});
    ASSERT_TRUE(eventually([&] { return status_of(2)["slots"] > 0; }));
  }
  EXPECT_EQ(examples, 4);
}

}  // namespace
}  // namespace fairfeed::test

#include "text/display.h"

#include <algorithm>
#include <cstdlib>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "support/scratch.h"
#include "text/utf8.h"

namespace fairfeed::text {
namespace {

TEST(Display, FoldingTrimsAndLowersAnyAlphabet) {
  EXPECT_EQ(folded(" @AZ[`az{ 9\t"), "@az[`az{ 9");
  EXPECT_EQ(folded("\u00a0ZOË Δ "), "zoë δ");
}

TEST(Display, ControlsAndStrayBytesBecomeEscapes) {
  EXPECT_EQ(printable("Zoë\x1b[2J\n\t\xff"), "Zoë\\x1b[2J\\n\\t\\xff");

  std::string right_to_left;
  append_utf8(right_to_left, 0x202E);
  EXPECT_EQ(printable(right_to_left), "\\u202e");
}

RC_GTEST_PROP(Display, ClippedTextIsSafeAndFits, (const std::string& text)) {
  const auto columns = *rc::gen::inRange<std::size_t>(1, 40);
  const std::string shown = clipped(text, columns);
  RC_ASSERT(is_utf8(shown));
  RC_ASSERT(width(shown) <= columns);
  RC_ASSERT(std::ranges::none_of(shown, [](unsigned char c) { return c < ' '; }));
}

TEST(Display, WidthCountsColumns) {
  EXPECT_EQ(width("Zoë"), 3);
  EXPECT_EQ(width("日本"), 4);
  EXPECT_EQ(clipped("日本語", 5), "日本…");
}

TEST(Display, TheShellReadsAWordBackAsItWas) {
  const test::Scratch folder;
  for (const std::string word : {"plain", "", "a b", "it's", "$HOME `id` *", "~", "a\nb", "\\"}) {
    const std::string command =
        "printf %s " + shell_word(word) + " >" + shell_word(folder.path().string() + "/w");
    // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread
    ASSERT_EQ(std::system(command.c_str()), 0);
    EXPECT_EQ(folder.read("w"), word);
  }
}

TEST(Display, AUrlLosesItsPasswordAndNothingElse) {
  EXPECT_EQ(without_password("postgresql://ann:p@s/s@db:5432/jobs"), "postgresql://ann@db:5432/jobs");
  EXPECT_EQ(without_password("postgres://db:5432/jobs?password=x&sslmode=require&sslpassword=y"),
            "postgres://db:5432/jobs?sslmode=require");
  EXPECT_EQ(without_password("host=db password='a b'"), "host=db password=...");
  EXPECT_EQ(without_password("queues/a:b@c"), "queues/a:b@c");
}

}  // namespace
}  // namespace fairfeed::text

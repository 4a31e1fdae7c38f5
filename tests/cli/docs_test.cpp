// Runs the examples in the manual, but for those that need a database server. A `cpp` block must be an
// excerpt of a program in examples/, which other tests run.
#include <regex>

#include <gtest/gtest-spi.h>

#include "support/manual.h"

namespace fairfeed::test {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> pages() {
  std::vector<std::string> found{"README.md"};
  for (const auto& page : fs::directory_iterator{fs::path{FAIRFEED_SOURCE} / "docs"}) {
    if (page.path().extension() == ".md" && page.path().stem() != "boinc" &&
        page.path().stem() != "postgresql" && page.path().stem() != "lab" && page.path().stem() != "slurm")
      found.push_back("docs" / page.path().filename());
  }
  return found;
}

class Docs : public Reader {
 protected:
  void expect_excerpt(const std::vector<std::string>& lines) {
    static const std::regex space{"\\s"};
    std::string excerpt;
    std::string programs;
    for (const std::string& line : lines) excerpt += line;
    for (const auto& file : fs::directory_iterator{path() / "examples"}) {
      if (file.path().extension() == ".cpp") programs += contents_of(file);
    }
    EXPECT_THAT(std::regex_replace(programs, space, ""),
                testing::HasSubstr(std::regex_replace(excerpt, space, "")));
  }
};

TEST_F(Docs, ExamplesDoWhatTheyShow) {
  fs::create_directory_symlink(fs::path{FAIRFEED_SOURCE} / "examples", path() / "examples");
  fs::create_directory_symlink(FAIRFEED_BUILD, path() / "build");
  int examples = 0;
  for (const std::string& page : pages()) {
    SCOPED_TRACE(page);
    for (const Block& block : blocks_in(page)) {
      if (block.language == "console") follow(block.lines);
      if (block.language == "cpp") expect_excerpt(block.lines);
      examples += static_cast<int>(block.language == "console");
    }
  }
  EXPECT_GT(examples, 0);
}

// It needs a queue of its own.
TEST_F(Docs, TheGuideForALabDoesWhatItShows) {
  for (const Block& block : blocks_in("docs/lab.md")) {
    if (block.language == "console") follow(block.lines);
  }
  EXPECT_TRUE(has("usage.csv"));
}

TEST_F(Docs, TheGuideForUsersOfSlurmDoesWhatItShows) {
  for (const Block& block : blocks_in("docs/slurm.md")) {
    if (block.language == "console") follow(block.lines);
  }
  EXPECT_TRUE(has("slurm/sbatch"));
}

TEST_F(Docs, TheLibrarysFirstExampleCompilesAsShown) {
  std::string source;
  const std::vector<Block> blocks = blocks_in("docs/library.md");
  for (const std::string& line : blocks.at(0).lines) source += line + '\n';
  write("first.cpp", source);
  EXPECT_EQ(sh("c++ -std=c++20 -fsyntax-only -I'" FAIRFEED_SOURCE "/include' first.cpp").code, 0);
}

TEST_F(Docs, AnExampleInTheWrongOrderFails) {
  EXPECT_NONFATAL_FAILURE(follow({"$ seq 2", "2", "1"}), "seq 2");
  follow({"$ seq 2  # in any order", "2", "1"});
}

}  // namespace
}  // namespace fairfeed::test

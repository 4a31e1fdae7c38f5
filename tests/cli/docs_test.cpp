// Runs the examples in the manual.
//
// In a `console` block, a line that starts with "$ " is run, and the lines below it are what it must print,
// in any order and with any times, but for a simulation, which is exact. "$ cat FILE" makes the file if the
// page has not yet. A `cpp` block must be an excerpt of a program in examples/, which other tests run.
#include <algorithm>
#include <regex>

#include "user.h"

namespace fairfeed::test {
namespace {

namespace fs = std::filesystem;

struct Block {
  std::string language;
  std::vector<std::string> lines;
};

std::vector<Block> blocks_in(const fs::path& page) {
  std::vector<Block> blocks;
  bool inside = false;
  for (const std::string& line : lines_of(contents_of(page))) {
    if (line.starts_with("```")) {
      inside = !inside;
      if (inside) blocks.push_back({line.substr(3)});
    } else if (inside) {
      blocks.back().lines.push_back(line);
    }
  }
  return blocks;
}

std::vector<std::string> comparable(const std::string& text) {
  static const std::regex varying{
      R"re([0-9.]+m?s\b|[0-9]+\.[0-9]{6}|"(commits|reads|empty_reads|rows_read)": [0-9]+)re"};
  static const std::regex spaces{"[ \t]+"};
  std::vector<std::string> lines =
      lines_of(std::regex_replace(std::regex_replace(text, varying, "?"), spaces, " "));
  std::ranges::sort(lines);
  return lines;
}

std::vector<std::string> pages() {
  std::vector<std::string> found{"README.md"};
  for (const auto& page : fs::directory_iterator{fs::path{FAIRFEED_SOURCE} / "docs"}) {
    if (page.path().extension() == ".md") found.push_back("docs" / page.path().filename());
  }
  return found;
}

class Docs : public User {
 protected:
  void run(const std::vector<std::string>& lines) {
    for (auto line = lines.begin(); line != lines.end();) {
      ASSERT_THAT(*line, testing::StartsWith("$ "));
      const std::string command = line->substr(2);
      std::string shown;
      for (++line; line != lines.end() && !line->starts_with("$ "); ++line) shown += *line + '\n';
      if (command.starts_with("cat ") && !has(command.substr(4))) write(command.substr(4), shown);
      const std::string printed = sh("exec 2>&1; " + command).out;
      if (command.find("simulate") != std::string::npos || command.find(" tune ") != std::string::npos) {
        EXPECT_EQ(printed, shown) << command;
      } else {
        EXPECT_EQ(comparable(printed), comparable(shown)) << command;
      }
    }
  }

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
    for (const Block& block : blocks_in(fs::path{FAIRFEED_SOURCE} / page)) {
      if (block.language == "console") run(block.lines);
      if (block.language == "cpp") expect_excerpt(block.lines);
      examples += static_cast<int>(block.language == "console");
    }
  }
  EXPECT_GT(examples, 0);
}

}  // namespace
}  // namespace fairfeed::test

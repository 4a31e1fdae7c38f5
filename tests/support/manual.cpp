#include "support/manual.h"

#include <algorithm>
#include <regex>

namespace fairfeed::test {
namespace {

std::vector<std::string> comparable(const std::string& text, bool in_any_order) {
  static const std::regex varying{
      R"re([0-9]+d[0-9]+h|[0-9.]+m?s\b|[0-9]+\.[0-9]{6}|"(commits|reads|empty_reads|rows_read)": [0-9]+|process [0-9]+|0x[0-9a-f]+)re"};
  static const std::regex spaces{"[ \t]+"};
  std::vector<std::string> lines =
      lines_of(std::regex_replace(std::regex_replace(text, varying, "?"), spaces, " "));
  if (in_any_order) std::ranges::sort(lines);
  return lines;
}

}  // namespace

std::vector<Block> blocks_in(const std::filesystem::path& page) {
  std::vector<Block> blocks;
  bool inside = false;
  for (const std::string& line : lines_of(contents_of(FAIRFEED_SOURCE / page))) {
    if (line.starts_with("```")) {
      inside = !inside;
      if (inside) blocks.push_back({line.substr(3)});
    } else if (inside) {
      blocks.back().lines.push_back(line);
    }
  }
  return blocks;
}

void Reader::follow(const std::vector<std::string>& lines) {
  for (auto line = lines.begin(); line != lines.end();) {
    ASSERT_THAT(*line, testing::StartsWith("$ "));
    const std::string command = line->substr(2);
    std::string shown;
    for (++line; line != lines.end() && !line->starts_with("$ "); ++line) shown += *line + '\n';
    if (command.starts_with("cat ") && !has(command.substr(4))) write(command.substr(4), shown);
    const std::string printed = sh("exec 2>&1; " + prelude_ + command).out;
    if (command.starts_with("eval ")) prelude_ += command + "; ";
    if (command.find("simulate") != std::string::npos || command.find(" tune ") != std::string::npos) {
      EXPECT_EQ(printed, shown) << command;
    } else {
      const bool in_any_order = command.ends_with("# in any order");
      EXPECT_EQ(comparable(printed, in_any_order), comparable(shown, in_any_order)) << command;
    }
  }
}

}  // namespace fairfeed::test

// The examples in a page of the manual.
//
// In a `console` block, a line that starts with "$ " is run, and the lines below it are what it must print,
// in that order. Times may differ, but for a simulation's. A command that ends with the comment "# in any
// order" may print its lines so. "$ cat FILE" makes the file if the page has not yet.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "support/user.h"

namespace fairfeed::test {

struct Block {
  std::string language;
  std::vector<std::string> lines;
};

/// `page` is relative to the top of the project.
std::vector<Block> blocks_in(const std::filesystem::path& page);

class Reader : public User {
 protected:
  void follow(const std::vector<std::string>& lines);

 private:
  std::string prelude_;  // each command has a shell of its own, so an `eval` is repeated in the later ones
};

}  // namespace fairfeed::test

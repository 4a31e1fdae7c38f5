// A user of `fairfeed simulate` and `fairfeed tune`, with the examples at hand.
#pragma once

#include <nlohmann/json.hpp>

#include "support/user.h"

namespace fairfeed::test {

class Simulator : public User {
 protected:
  Simulator() { std::filesystem::create_directory_symlink(FAIRFEED_SOURCE "/examples", path() / "examples"); }

  nlohmann::json json_of(const std::string& arguments) {
    const Printed printed = sh("fairfeed " + arguments + " --json");
    EXPECT_EQ(printed.code, 0) << printed;
    return nlohmann::json::parse(printed.out);
  }

  void expect_refused(const std::string& arguments, const std::string& message) {
    const Printed printed = sh("fairfeed " + arguments);
    EXPECT_EQ(printed.code, 2) << arguments;
    EXPECT_THAT(printed.err, testing::HasSubstr(message));
    EXPECT_EQ(printed.out, "");
    EXPECT_EQ(sh("ls -A | grep fairfeed").out, "") << "a draft is left";
  }
};

}  // namespace fairfeed::test

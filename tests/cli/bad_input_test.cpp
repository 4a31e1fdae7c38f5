// Each mistake gets its place and cause, exit code 2, and no job run.
#include "support/user.h"

namespace fairfeed::test {
namespace {

using namespace std::string_literals;

class BadInput : public User {
 protected:
  void expect_refused(const std::string& arguments, const std::string& message) {
    write("good.csv", "user,command,id\nann,touch ran,first\n");
    const Printed printed = sh("fairfeed run " + arguments);
    EXPECT_EQ(printed.code, 2) << arguments;
    EXPECT_THAT(printed.err, testing::HasSubstr(message));
    EXPECT_EQ(printed.out, "");
    EXPECT_FALSE(has("ran") || has("q"));
    EXPECT_TRUE(std::filesystem::is_empty(path() / "tmp"));
  }
};

TEST_F(BadInput, InAFile) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"user,command,id\nbob,true,x\nbob,true,x\n", "bad.csv:3: duplicate id \"x\", first used at bad.csv:2"},
      {"user,command,id\nbob,true,first\n", "bad.csv:2: duplicate id \"first\", first used at good.csv:2"},
      {"user,cmd\nbob,true\n", "bad.csv:1: missing column \"command\""},
      {"\177ELF\2\1\1\0\0\0"s, "bad.csv:1: this is a binary file"},
      {"user,command\nbob,true\nbob," + std::string(200'000, 'x'),
       "bad.csv:3: the line is longer than the limit"}};
  for (const auto& [file, message] : cases) {
    write("bad.csv", file);
    expect_refused("good.csv bad.csv", message);
    expect_refused("good.csv bad.csv --queue q", message);
  }
}

TEST_F(BadInput, InAShare) {
  for (const std::string share : {"0", "-1", "NaN", "inf", "1e-9", "1e10", "", "two"}) {
    expect_refused("good.csv --share ann=" + share, "--share ann=" + share + ": ");
  }
  expect_refused("good.csv --share ann", "write USER=N");
  expect_refused("good.csv --share ann=1 --share ann=2", "this user has a share already");
}

TEST_F(BadInput, OnTheCommandLine) {
  expect_refused("", "name a job file");
  expect_refused("good.csv missing.csv", "missing.csv: cannot read it: No such file");
  expect_refused("good.csv tmp", "tmp: cannot read it: Is a directory");
  expect_refused("good.csv - </dev/zero", "<stdin>:1: this is a binary file");
  expect_refused("good.csv -j 0", "-j 0: give a whole number from 1 to 1000");
  expect_refused("good.csv --burst -1", "--burst -1: give a whole number from 0");
  expect_refused("good.csv --charge weight", "good.csv:1: missing column \"weight\"");
  expect_refused("good.csv --queue good.csv", "--queue good.csv: Not a directory");
  expect_refused("--queue q", "there is no queue here to resume");
  expect_refused("good.csv --fast", "--fast; see fairfeed run --help");
}

TEST_F(BadInput, AShareForNobodyIsOnlyAWarning) {
  const Printed printed = sh(R"(echo '{"user": "ann", "command": "true"}' | fairfeed run - --share Ann=2)");
  EXPECT_EQ(printed.code, 0);
  EXPECT_THAT(printed.err, testing::HasSubstr("--share names \"Ann\", who has no jobs"));
}

}  // namespace
}  // namespace fairfeed::test

// What a run shows: the bars while it goes, and the table or JSON at its end.
#include <nlohmann/json.hpp>

#include "support/user.h"

namespace fairfeed::test {
namespace {

using Json = nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using Summary = User;

constexpr const char* mixed = "user,command,id,retries\nann,echo hi,,\nbob,exit 3,b,1\nbob,kill -SEGV $$,,\n";

TEST_F(Summary, HasARowForEachUserAndTheReasonForEachFailure) {
  write("jobs.csv", mixed);
  const Printed printed = sh("ulimit -c 0; fairfeed run jobs.csv --share ann=2.5");
  EXPECT_EQ(printed.code, 1);
  EXPECT_THAT(printed.err, ContainsRegex("\nann +2.5 +1 +0( +[0-9.]+m?s){4}\nbob +1 +0 +2 "));
  EXPECT_THAT(printed.err, HasSubstr("jobs.csv:3: job b of bob: exit code 3 on attempt 2: exit 3\n"));
  EXPECT_THAT(printed.err, HasSubstr("jobs.csv:4: job 3 of bob: killed by signal 11 (SIGSEGV)"));
  EXPECT_THAT(printed.err, Not(HasSubstr("\x1b")));
}

TEST_F(Summary, AsJsonIsAllThatStandardOutputHolds) {
  write("jobs.csv", mixed);
  const Printed printed = sh("ulimit -c 0; fairfeed run jobs.csv --json");
  const Json report = Json::parse(printed.out);
  EXPECT_EQ(printed.err, "hi\n");
  EXPECT_EQ(report.at("done"), 1);
  EXPECT_EQ(report.at("users").at("bob").at("failed"), 2);
  EXPECT_EQ(report.at("failures").at(0), Json::parse(R"({"id": "b", "user": "bob", "command": "exit 3",
      "file": "jobs.csv", "line": 3, "attempts": 2, "exit_code": 3, "reason": "exit code 3"})"));
}

TEST_F(Summary, OfNoJobsIsASuccess) {
  write("jobs.csv", "user,command\n");
  const Printed printed = sh("fairfeed run jobs.csv --json");
  EXPECT_EQ(printed.code, 0);
  EXPECT_EQ(Json::parse(printed.out).at("users"), Json::object());
}

TEST_F(Summary, UsersTextStaysText) {
  write("jobs.jsonl", R"({"user": "\u001b[2J\"x", "id": "\u001b]0;", "command": "false \u001b"})");
  for (const std::string flags : {"", "--dry-run", "--json"}) {
    EXPECT_THAT(sh("fairfeed run jobs.jsonl 2>&1 " + flags).out,
                testing::AllOf(HasSubstr("[2J"), Not(HasSubstr("\x1b"))));
  }
  EXPECT_TRUE(Json::parse(sh("fairfeed run jobs.jsonl --json").out).at("users").contains("\x1b[2J\"x"));
}

TEST_F(Summary, ATerminalGetsABarAndAnEtaForEachUser) {
  write("jobs.csv",
        "user,command\nann,true\nbob,true\nbob,until grep -q 'bob.*1/2' screen; do sleep 0.01; done\n");
  ASSERT_EQ(sh("TERM=xterm script --quiet --flush --return -c 'fairfeed run -j 1 jobs.csv' screen").code, 0);
  EXPECT_THAT(read("screen"), ContainsRegex("ann +\\[#+\\] +1/1 +finished"));
  EXPECT_THAT(read("screen"), ContainsRegex("bob +\\[#+\\.+\\] +1/2 +ETA [0-9]"));
}

}  // namespace
}  // namespace fairfeed::test

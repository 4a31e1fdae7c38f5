// Tables and SWF as traces, and gzip around any file.
#include <zlib.h>

#include <gmock/gmock.h>

#include "traces.h"

namespace fairfeed::workload {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::StartsWith;

TEST(TableTrace, NeedsOnlyAUserAndARuntime) {
  EXPECT_THAT(
      rows_of(trace_in("user,runtime,arrival,estimate,id,cpus\nann,50ms,,,,2\nbob,1-02:03:04,2h,90,x,\n",
                       {"cpus"})),
      ElementsAre("1 ann 0 0.05 0 2", "x bob 7200 93784 90 "));
  EXPECT_THAT(rows_of(trace_in(R"({"user": "ann", "runtime": 1.5})"
                               "\n"
                               R"({"arrival": "1m", "runtime": "2s", "user": 7})")),
              ElementsAre("1 ann 0 1.5 0", "2 7 60 2 0"));
  EXPECT_THAT(rows_of(trace_in(";user;runtime\n0;ann;1,5\n")), ElementsAre("1 ann 0 1.5 0"));
}

TEST(TableTrace, DatesCountFromTheFirst) {
  for (const char* rows :
       {"a,1,2027-01-31 10:00\nb,1,2027-01-31T10:59:30+01:00\n", "a,1,1800000030\nb,1,1800000000\n"})
    EXPECT_THAT(rows_of(trace_in(std::string{"user,runtime,arrival\n"} + rows)),
                ElementsAre("1 a 30 1 0", "2 b 0 1 0"));
}

TEST(TableTrace, ATimeoutKillsAndAnEstimateDoesNot) {
  const Trace trace = trace_in("user,runtime,estimate,timeout\na,9,2,\nb,9,,4\n");
  EXPECT_THAT(rows_of(trace), ElementsAre("1 a 0 9 2", "2 b 0 4 0"));
  EXPECT_EQ(trace.cut_short.first_line, 3);
}

TEST(TableTrace, AnotherTableHasItsOwnNamesUnitsAndHoles) {
  const Trace trace = trace_in(
      "Who,took,at,priority,mem\nann,1500,1800000000000,high,2\nbob,NULL,1,,\n,5,1,,\ncy,5,,,\n", {"memory"},
      {{"user", {"who"}},
       {"runtime", {"took", "ms"}},
       {"arrival", {"at", "ms"}},
       {"priority", {}},
       {"memory", {"mem", "G"}}});
  EXPECT_THAT(rows_of(trace), ElementsAre("1 ann 0 1.5 0 2G"));
  EXPECT_THAT(skips_of(trace),
              ElementsAre(Pair(Skip::no_runtime, 1), Pair(Skip::no_arrival, 1), Pair(Skip::no_user, 1)));
}

TEST(TableTrace, UsualNamesAreTakenAndReported) {
  const Trace trace = trace_in(
      "An export\nTenant ID,Duration "
      "(ms),created_at\nann,1500,1800000000000\nbob,NULL,1\ncy,20,1800000002000\n");
  EXPECT_THAT(rows_of(trace), ElementsAre("1 ann 0 1.5 0", "2 cy 2 0.02 0"));
  EXPECT_THAT(trace.notices,
              ElementsAre(R"x(took "tenant id" as the user, "duration (ms)" in ms as the runtime, )x"
                          R"("created_at" in ms as the arrival; --column chooses others)"));
  EXPECT_THAT(trace_in("user,runtime,arrival,duration,start\nann,1,0,5,cold\n").notices, testing::IsEmpty());
  EXPECT_THAT(trace_in("user,runtime,start\nann,1,cold\n").notices, testing::IsEmpty());
}

TEST(TableTrace, AColumnThatTheFirstJsonLineLacksIsStillRead) {
  const Trace trace = trace_in(R"({"user": "ann", "runtime": 1}
{"user": "bob", "runtime": 2, "submitted_at": "2027-01-01 09:00"}
{"user": "cy", "runtime": 3, "submitted_at": "2027-01-01 09:01"})");
  EXPECT_THAT(rows_of(trace), ElementsAre("1 bob 0 2 0", "2 cy 60 3 0"));
  EXPECT_EQ(trace.skipped.at(Skip::no_arrival).count, 1);
}

TEST(TableTrace, AStartAndAnEndGiveTheRunTimeAndNoUserIsNeeded) {
  const Trace trace =
      trace_in("started_at,finished_at\n2027-01-01 09:00,2027-01-01 09:01\n2027-01-01 10:00,\n");
  EXPECT_THAT(rows_of(trace), ElementsAre("1 everyone 0 60 0"));
  EXPECT_THAT(trace.notices.back(), HasSubstr("no column names a user"));
  EXPECT_THAT(rows_of(trace_in("user,a,b\nann,5,7\n", {}, {{"start", {"a"}}, {"end", {"b"}}})),
              ElementsAre("1 ann 5 2 0"));
  EXPECT_THAT(trace_error("start,end\n5,4\n"), HasSubstr("log:2: this job ends before it starts"));
}

TEST(TableTrace, TimesThatMayHaveBeenMisreadBringAWarningWhoseAdviceWorks) {
  const std::string unread = "user,runtime,when\nann,1,2027-01-01\nbob,1,2027-01-02\n";
  EXPECT_THAT(trace_in(unread).notices, ElementsAre(HasSubstr(R"(--column arrival="when")")));
  EXPECT_THAT(trace_in(unread, {}, {{"arrival", {}}}).notices, testing::IsEmpty());
  const std::string serial = "user,runtime,arrival\nann,1,46400.25\nbob,1,46401.25\n";
  EXPECT_THAT(trace_in(serial).notices, ElementsAre(HasSubstr(R"(--column arrival="arrival":d)")));
  for (const Trace& trace : {trace_in(unread, {}, {{"arrival", {"when"}}}),
                             trace_in(serial, {}, {{"arrival", {"arrival", "d"}}})}) {
    EXPECT_THAT(rows_of(trace), ElementsAre("1 ann 0 1 0", "2 bob 86400 1 0"));
    EXPECT_THAT(trace.notices, testing::IsEmpty());
  }
}

TEST(TableTrace, OtherDoubtsAreSaid) {
  for (const auto& [file, doubt] : std::vector<std::pair<std::string, std::string>>{
           {"user,submit,elapsed\na,1800000000000,84000\n", R"(--column runtime="elapsed":ms)"},
           {"user,arrival,runtime\na,20270101,1\na,20270201,1\n", "look like dates"},
           {"user,arrival,time,runtime\na,2027-01-01,09:00,1\n", "no time of day"},
           {"user,submit_time,runtime\na,14 Jan 2027 09:00,1\n", "every job arrives at once"}})
    EXPECT_THAT(trace_in(file).notices, testing::Contains(HasSubstr(doubt)));
  EXPECT_THAT(rows_of(trace_in("user,submit,runtime\na,20270101090000,1\na,20270101100000,1\n")),
              ElementsAre("1 a 0 1 0", "2 a 3600 1 0"));
}

TEST(TableTrace, ALaterDateSettlesWhetherTheDayIsFirst) {
  const std::string start = "user,runtime,arrival\na,1,1/1/2027\na,1,1/2/2027\n";
  EXPECT_EQ(trace_in(start + "a,1,1/13/2027\n").jobs[1].arrival, std::chrono::days{1});
  EXPECT_EQ(trace_in(start + "a,1,13/2/2027\n").jobs[1].arrival, std::chrono::days{31});
  EXPECT_THAT(trace_error(start + "a,1,13/2/2027\na,1,2/13/2027\n"),
              HasSubstr("log:5: arrival \"2/13/2027\" has its day"));
}

TEST(TableTrace, ARowOfTotalsIsNoUserButAUserMayHaveThatName) {
  for (const char* file :
       {"user,arrival,runtime\nann,0,60\nbob,5,60\nTotal,,120\n", "user,runtime\nann,1\nbob,2\nSUM,3\n"})
    EXPECT_THAT(skips_of(trace_in(file)), ElementsAre(Pair(Skip::total, 1)));
  EXPECT_EQ(trace_in("user,runtime\nann,1\nbob,2\ntotal,2\n").jobs.size(), 3);
}

TEST(TableTrace, TwoSpellingsOfAnAccentAreOneUser) {
  EXPECT_EQ(trace_in("user,runtime\nRen\u00e9,1\nRene\u0301,1\nRene,1\n").users.size(), 2);
}

TEST(TableTrace, ACutKeepsAPeriodAndStartsWithItsFirstJob) {
  Trace trace =
      trace_in("user,runtime,arrival\na,1,1800000030\nb,1,1800000000\nc,1,1800000020\nd,1,1800000040\n");
  cut(trace, std::chrono::seconds{10}, std::chrono::seconds{40});
  EXPECT_THAT(rows_of(trace), ElementsAre("1 a 10 1 0", "3 c 0 1 0"));
  EXPECT_EQ(trace.origin, std::chrono::seconds{1'800'000'020});
}

TEST(TableTrace, AHoleIsNeitherAUserNorAnAmount) {
  const Trace trace =
      trace_in("who,runtime,n\nNULL,1,2\nann,1,\\N\n", {"cpus"}, {{"user", {"who"}}, {"cpus", {"n"}}});
  EXPECT_THAT(rows_of(trace), testing::ElementsAre("1 ann 0 1 0 "));
  EXPECT_EQ(skips_of(trace).at(Skip::no_user), 1);
}

TEST(TableTrace, AMistakeHasItsLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"user,command\nann,true\n", "log:1: missing column \"runtime\""},
      {"<html>\n<body>hello</body>\n", "log:1: missing column \"user\" and \"runtime\""},
      {"user,runtime\nann,1\nbob,soon\n", "log:3: runtime \"soon\" is not a duration"},
      {"user,runtime\nann,-1\n", "log:2: runtime \"-1\" is negative"},
      {"user,runtime\nann,1e30\n", "log:2: runtime \"1e30\" is over a hundred years"},
      {"user,runtime\nann,\n", "log:2: \"runtime\" is missing or empty"},
      {"user,runtime\nann,1\nbo", "log:3: this row ends before its \"runtime\"; the file may be truncated"},
      {"user,runtime,arrival\nann,1,0\nbob,1", "log:3: the file ends in the middle of this row"},
      {"7|ann|2027-01-01T00:00:00|00:00:07\n", "run that again without -n"},
      {"[users.a]\njobs = 1\n", "did you mean \"user\"?"},
      {"until = 5\n[user.a]\njobs = 1\nfrom = 9\nruntime = 1\n", "would all arrive too late"},
      {"[user.a]\ncopies = 2\njobs = 1\nruntime = 1\n[user.a-2]\njobs = 1\nruntime = 1\n", "log:5:7: a copy"},
      {"user,runtime,arrival\na,1,5\na,1,2027-01-01\n", "log:3: arrival \"2027-01-01\" is a date, but"},
      {"user,runtime,arrival\na,1,01/02/2027\n",
       "log:2: arrival \"01/02/2027\" could have its day or its month first"},
      {"user,runtime,arrival\na,1,1800000000000\n", "--column arrival=NAME:ms"}};
  for (const auto& [file, message] : cases) EXPECT_THAT(trace_error(file), HasSubstr(message));
  EXPECT_THAT(trace_error("user,took\nann,1\nbo", {{"runtime", {"took"}}}),
              HasSubstr("log:3: this row ends before"));
}

constexpr std::string_view swf_log =
    "; Version: 2.2\n; MaxProcs: 64\n;\n"
    "  1   0 5 100  8 -1 -1  4 200 -1 1 7 3 -1 -1 -1 -1 -1\n"
    "  2  10 5 300  8 -1 -1 -1 200 -1 1 8 3 -1 -1 -1 -1 -1\n\n"
    "  3  20 5 1.5  2 -1 -1 -1  -1 -1 1 7 4 -1 -1 -1 -1 -1 {1,2} extra\n"
    "  4  30 5  -1  2 -1 -1  2  60 -1 5 7 4 -1 -1 -1 -1 -1\n"
    "  5  40 5  10 -1 -1 -1 -1  60 -1 1 7 4 -1 -1 -1 -1 -1\n"
    "  6  -1 5  10  1 -1 -1  1  60 -1 1 7 4 -1 -1 -1 -1 -1\n";

TEST(Swf, EachFieldHasItsFallback) {
  const Trace trace = trace_in(swf_log, {"cpus", "group"});
  EXPECT_THAT(rows_of(trace), ElementsAre("1 7 0 100 200 4 3", "2 8 10 200 200 8 3", "3 7 20 1.5 1.5 2 4"));
  EXPECT_EQ(trace.machine_cpus, 64);
  EXPECT_EQ(trace.cut_short.count, 1);
  EXPECT_THAT(skips_of(trace),
              ElementsAre(Pair(Skip::no_runtime, 1), Pair(Skip::no_cpus, 1), Pair(Skip::no_arrival, 1)));
  EXPECT_EQ(trace_in(swf_log.substr(swf_log.find("  1"))).machine_cpus, std::nullopt);
}

TEST(Swf, TheLinesForAJobsPartsAreNotJobs) {
  const Trace trace = trace_in(
      "; UnixStartTime: 1800000000\n"
      "1 0 0 100 1 -1 -1 1 200 -1 1 1 1 -1 -1 -1 -1 -1\n1 0 0 40 1 -1 -1 1 200 -1 2 1 1 -1 -1 -1 -1 -1\n"
      "1 -1 0 60 1 -1 -1 1 200 -1 3 1 1 -1 -1 -1 -1 -1\n2 9 0 60 1 -1 -1 1 200 -1 4 1 1 -1 -1 -1 -1 -1\n");
  EXPECT_THAT(rows_of(trace), ElementsAre("1 1 0 100 200", "2 1 9 60 200"));
  EXPECT_EQ(trace.origin, std::chrono::seconds{1'800'000'000});
}

TEST(Swf, ALineThatIsCutOrDamagedIsRefused) {
  const std::size_t last_line = swf_log.rfind("6  -1");
  for (std::size_t size = last_line + 1; size < swf_log.size() - 1; ++size)
    EXPECT_THAT(trace_error(swf_log.substr(0, size)), StartsWith("log:10: ")) << size;
  EXPECT_THAT(trace_error("; MaxProcs: 4\n1 0 5 ten 8 -1 -1 4 200 -1 1 7 3 -1 -1 -1 -1 -1\n"),
              StartsWith("log:2: field 4, \"ten\", is not a number"));
}

std::string gzipped(std::string text) {
  z_stream stream{};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = static_cast<uInt>(text.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

TEST(Gzip, IsUnpackedWholeOrJoined) {
  const std::string text{swf_log};
  const std::string joined =
      gzipped(text.substr(0, 70)) + gzipped("") + gzipped(text.substr(70)) + std::string(9, '\0');
  for (const std::size_t piece : {1UL, 7UL, 4'096UL})
    EXPECT_EQ(rows_of(trace_in(joined, {}, {}, piece)), rows_of(trace_in(text)));

  std::string many = "user,runtime\n";
  for (int i = 0; i < 50'000; ++i) many += "ann,1\n";
  EXPECT_EQ(trace_in(gzipped(many)).jobs.size(), 50'000);
}

TEST(Gzip, OneThatIsCutOrDamagedIsRefused) {
  std::string packed = gzipped(std::string{swf_log});
  for (std::size_t size = 2; size < packed.size(); ++size)
    EXPECT_THAT(trace_error(packed.substr(0, size)),
                testing::ContainsRegex("^log:[0-9]+: the gzip file is truncated"))
        << size;
  ++packed[packed.size() - 6];
  EXPECT_THAT(trace_error(packed), HasSubstr("the gzip file is damaged"));
}

}  // namespace
}  // namespace fairfeed::workload

#include <random>

#include <gmock/gmock.h>

#include "traces.h"

namespace fairfeed::workload {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

TEST(Sacct, StepsArraysAndUnknownTimesAreOrdinary) {
  const Trace trace = trace_in(
      "JobID|User|Submit|Start|End|Elapsed|Timelimit|State|AllocCPUS|Priority\n"
      "1|ann|2027-01-01T00:00:10|2027-01-01T00:00:20|2027-01-02T02:03:24|1-02:03:04|UNLIMITED|COMPLETED|4|"
      "99\n"
      "1.batch||2027-01-01T00:00:20|2027-01-01T00:00:20|2027-01-02T02:03:24|1-02:03:04||COMPLETED|4|\n"
      "2_7|bob|2027-01-01T00:00:00|2027-01-01T00:00:00|2027-01-01T00:01:05|01:05|01:00|TIMEOUT|1|5\n"
      "2_[8-99%5]|bob|2027-01-01T00:00:00|Unknown|Unknown|00:00:00|01:00|PENDING|1|5\n"
      "3|bob|2027-01-01T00:00:00|None|2027-01-01T00:00:09|00:00:00|Partition_Limit|CANCELLED by 7|0|5\n"
      "4|bob|2027-01-01T00:00:00|2027-01-01T00:00:09|2027-01-01T00:00:09|00:00:00|01:00|CANCELLED by 7|1|5\n"
      "123+1|cy|2027-01-01T00:01:00|2027-01-01T00:01:00|Unknown|00:00:17|2-00:00:00|RUNNING|2K|5\n",
      {"cpus"});
  EXPECT_THAT(rows_of(trace),
              ElementsAre("1 ann 10 93784 0 4", "2_7 bob 0 65 60 1", "123+1 cy 60 17 172800 2048"));
  EXPECT_THAT(skips_of(trace), ElementsAre(Pair(Skip::job_step, 1), Pair(Skip::never_started, 3)));
  EXPECT_EQ(trace.unfinished.first_line, 8);
  EXPECT_EQ(trace.kinds[0].priority, 0);
}

TEST(Sacct, ResourcesComeFromTresOrFromTheOlderColumns) {
  const std::vector<std::string> labels{"cpus", "nodes", "gpus", "memory", "account"};
  EXPECT_THAT(
      rows_of(trace_in(
          "User|Submit|ElapsedRaw|TimelimitRaw|Account|AllocTRES|\n"
          "a|1800000000|5|2|x|billing=9,cpu=8,gres/gpu:a100=2,gres/gpu=2,gres/gpumem=80G,mem=1.5K,node=2|\n"
          "b|1800000001|5||y|cpu=1,gres/gpu:a100=2,gres/gpu:v100=1,mem=2,node=1|\n"
          "c|1800000002|5||y|cpu=1|\n",
          labels)),
      ElementsAre("1 a 0 5 120 8 2 2 1536 x", "2 b 1 5 0 1 1 3 2097152 y", "3 c 2 5 0 1 1 0 0 y"));
  EXPECT_THAT(
      rows_of(trace_in("ReqMem|NCPUS|NNodes|ReqGRES|User|Submit|Start|End\n"
                       "4Gc|3|1|gpu:tesla:2|a|1|1|6\n1Kn|3|2|gpu|a|1|1|6\n0n|3|2||a|1|1|6\n0?|1|1||a|1|1|6\n",
                       {"gpus", "memory"})),
      ElementsAre("1 a 0 5 0 2 12884901888", "2 a 0 5 0 1 2048", "3 a 0 5 0 0 0", "4 a 0 5 0 0 0"));
}

TEST(Sacct, AColumnCanBeChosen) {
  EXPECT_THAT(
      rows_of(trace_in("JobID|User|Account|Submit|Eligible|Elapsed\n1|a|x|1|9|00:05\n2|b|y|2|3|00:05\n", {},
                       {{"user", {"account"}}, {"arrival", {"eligible"}}})),
      ElementsAre("1 x 6 5 0", "2 y 0 5 0"));
}

TEST(Sacct, ANameMayHoldPipesAndNewlinesInAnyOrderOfColumns) {
  const std::vector<std::string> names{"plain",       "a|b",           "a\nb",    "x|y\n|z",
                                       "p || q\n\nr", "one\n2\nthree", "\"quoted"};
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 dice{seed};
    std::vector<std::string> columns{"JobID", "JobName", "User", "Submit", "Elapsed", "State", "AllocCPUS"};
    std::shuffle(columns.begin(), columns.end(), dice);
    const auto line_of = [&, end = seed % 2 == 0 ? "|\n" : "\n"](std::map<std::string, std::string> cells) {
      std::string line;
      for (const std::string& column : columns)
        line.append(cells.empty() ? column : cells[column]).append("|");
      return line.substr(0, line.size() - 1) + end;
    };
    std::string log = line_of({});
    std::vector<std::string> expected;
    for (int job = 1; job <= 6; ++job) {
      const std::string id = std::to_string(job);
      const std::string& name = names[dice() % names.size()];
      log += line_of({{"JobID", id},
                      {"JobName", name},
                      {"User", "ann"},
                      {"Submit", "2027-01-01T00:00:00"},
                      {"Elapsed", "00:00:07"},
                      {"State", "FAILED"},
                      {"AllocCPUS", "2"}});
      expected.push_back(std::string{id}.append(" ann 0 7 0 2 ").append(name));
    }
    ASSERT_EQ(trace_error(log), "no error") << log;
    ASSERT_EQ(rows_of(trace_in(log, {"cpus", "jobname"})), expected) << log;
  }
}

TEST(Sacct, TheIdTheRunTimeAndATimeoutCanBeChosenToo) {
  const Trace trace = trace_in(
      "JobID|JobName|User|Submit|Elapsed|Timelimit|AllocTRES\n||||||\n"
      "1|a.sh|ann|2027-01-01T00:00:00|02:00:00|01:00:00|cpu=4\n",
      {"cpus"}, {{"id", {"jobname"}}, {"runtime", {"elapsed"}}, {"timeout", {"timelimit"}}});
  EXPECT_THAT(rows_of(trace), testing::ElementsAre("a.sh ann 0 3600 3600 4"));
}

TEST(Sacct, AMistakeHasItsLineAndCause) {
  const std::string start = "JobID|JobName|User|Submit|Elapsed\n1|x|ann|2027-01-01T00:00:00|00:00:07\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {start + "2|x|ann|2027-01",
       "log:3: this row has 4 fields, but the header has 5; the file may be truncated"},
      {start + "2|x\n3|x|ann|2027-01-01T00:00:00|00:00:07\n", "log:3: this row has 2 fields"},
      {start + "2|x|ann|Ystday 12:00|00:00:07\n", "log:3: submit \"Ystday 12:00\" is not as sacct writes it"},
      {start + "2|x|ann|2027-13-01T00:00:00|00:00:07\n",
       "log:3: submit \"2027-13-01T00:00:00\" is not a date"},
      {"JobID|User|Submit|Elapsed|AllocTRES\n1|ann|2027-01-01T00:00:00|00:00:07|billing=4",
       "log:2: the file ends in the middle of this row"},
      {start + "JobID|User|Submit|Elapsed\n", "log:3: this header differs from the first"},
      {"JobID|JobName|User|Elapsed\n",
       "log:1: this output of sacct has no column Submit; make it with: sacct"},
      {"JobID   JobName  AllocCPUS\n------- -------- ---------\n", "log:1: this output of sacct is padded"}};
  for (const auto& [file, message] : cases) EXPECT_THAT(trace_error(file), HasSubstr(message));
  EXPECT_EQ(trace_in(start + start).jobs.size(), 1);
}

}  // namespace
}  // namespace fairfeed::workload

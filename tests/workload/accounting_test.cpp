// Exports that were joined or saved again, and the accounting logs of other batch systems.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "traces.h"

namespace fairfeed::workload {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

TEST(Accounting, ARepeatedRunCountsOnceAndEachRunOfARequeuedJobCounts) {
  const std::string header = "JobID|User|Submit|Start|End|Elapsed\n";
  const Trace trace =
      trace_in(header + "1|ann|100|100|Unknown|00:50\n2|bob|110|Unknown|Unknown|00:00\n" + header +
               "1|ann|100|100|190|01:30\n2|bob|110|200|210|00:10\n2|bob|210|220|250|00:30\n");
  EXPECT_THAT(rows_of(trace), ElementsAre("1 ann 0 90 0", "2 bob 10 10 0", "2 bob 110 30 0"));
  EXPECT_THAT(skips_of(trace), ElementsAre(Pair(Skip::never_started, 1), Pair(Skip::repeated, 1)));
  EXPECT_EQ(trace.unfinished.count, 0);
}

TEST(Accounting, SacctIsTheSameHoweverItWasSavedAgain) {
  for (const char* file : {
           "JobID|User|Submit|Start|Elapsed|AllocTRES\n"
           "7|ann|2027-01-02T09:00:00|2027-01-02T09:00:00|01:00:00|cpu=4,mem=1G\n"
           "7.0||2027-01-02T09:00:00|2027-01-02T09:00:00|01:00:00|cpu=4,mem=1G\n"
           "8|bob|2027-01-02T10:00:00|None|00:00:00|\n"
           "9|nan|2027-01-13T13:00:00|2027-01-13T13:00:00|1-00:00:00|cpu=1\n",

           ",JobID,User,Submit,Start,Elapsed,AllocTRES\n"
           "0,7.0,ann,2027-01-02 09:00:00,2027-01-02 09:00:00,0 days 01:00:00,\"cpu=4,mem=1G\"\n"
           "1,7.0,NaN,2027-01-02 09:00:00,2027-01-02 09:00:00,0 days 01:00:00,\"cpu=4,mem=1G\"\n"
           "2,8.0,bob,2027-01-02 10:00:00,NaT,0 days 00:00:00,NaN\n"
           "3,9.0,nan,2027-01-13 13:00:00,2027-01-13 13:00:00,1 days 00:00:00,cpu=1\n",

           "|JobID|User|Submit|Start|Elapsed|AllocTRES\n"
           "0|7|ann|2027-01-02T09:00:00|2027-01-02T09:00:00|1:00:00|cpu=4,mem=1G\n"
           "2|8|bob|2027-01-02T10:00:00|nan|0:00:00|NaN\n"
           "3|9|nan|2027-01-13T13:00:00|2027-01-13T13:00:00|1 day, 0:00:00|cpu=1\n",

           "\"JobID\";\"User\";\"Submit\";\"Start\";\"Elapsed\";\"AllocTRES\"\n"
           "7;\"ann\";02.01.2027 09:00;02.01.2027 09:00;01:00:00;\"cpu=4,mem=1G\"\n"
           "9;\"nan\";13.01.2027 13:00;13.01.2027 13:00;24:00:00;\"cpu=1\"\n",

           "JobID\tUser\tSubmit\tStart\tElapsed\tAllocTRES\n"
           "7\tann\t1/2/2027 9:00:00 AM\t1/2/2027 9:00:00 AM\t1:00:00\t\"cpu=4,mem=1G\"\n"
           "9\tnan\t1/13/2027 1:00:00 PM\t1/13/2027 1:00:00 PM\t1-00:00:00\tcpu=1\n",
       }) {
    EXPECT_THAT(rows_of(trace_in(file, {"cpus"})), ElementsAre("7 ann 0 3600 0 4", "9 nan 964800 86400 0 1"))
        << file;
  }
}

TEST(Accounting, IdsThatWereReadAsNumbersAreToldFromSteps) {
  const Trace trace = trace_in(
      "JobID,User,Submit,Elapsed\n1,a,46400.25,5\n1.0,NA,46400.25,5\n2.0,b,46401.25,5\n2.0,NA,46401.25,5\n"
      "2.0,b,46402.25,5\n,c,46402.25,5\n,c,46402.25,5\n");
  EXPECT_THAT(rows_of(trace), ElementsAre("1 a 0 5 0", "2 b 86400 5 0", "2 b 172800 5 0", "4 c 172800 5 0",
                                          "5 c 172800 5 0"));
}

constexpr std::string_view json_export = R"({
  "meta": {"plugin": {"type": "openapi/dbv0.0.38"}, "Slurm": {"release": "22.05.8"}},
  "errors": [],
  "jobs": [
    {"job_id": 7, "user": "ann", "name": "a \"}\\", "array": {"job_id": 0, "task_id": null},
     "steps": [{"time": {"elapsed": 1}}, {"step": "]"}],
     "time": {"elapsed": 60, "submission": 1800000000, "start": 1800000005, "end": 1800000065, "limit": 2},
     "tres": {"allocated": [{"type": "cpu", "name": null, "count": 4}, {"type": "mem", "count": 2},
                            {"type": "gres", "name": "gpu", "count": 1}]}},
    {"job_id": 8, "user": "bob", "time": {"elapsed": 0, "submission": 1800000001, "start": 0, "end": 0}}
  ]
}
{"jobs":[{"job_id":12,"user":"cy","array":{"job_id":9,"task_id":{"set":true,"infinite":false,"number":3}},"time":{
"elapsed":5,"submission":1800000010,"start":1800000010,"end":1800000015,"limit":{"set":false,"infinite":true,"number":0}},
"tres":{"allocated":[{"type":"cpu","name":"","count":1}]}}],"warnings":[]})";

TEST(Accounting, SacctsJsonIsReadInItsOldAndNewForms) {
  for (const std::size_t piece : {1UL, 4'096UL}) {
    const Trace trace = trace_in(json_export, {"cpus", "memory", "gpus"}, {}, piece);
    EXPECT_THAT(rows_of(trace), ElementsAre("7 ann 0 60 120 4 2097152 1", "9_3 cy 10 5 0 1 0 0"));
    EXPECT_EQ(trace.skipped.at(Skip::never_started).first_line, 10);
  }
  EXPECT_THAT(trace_error(json_export.substr(0, 400)), HasSubstr("may be truncated"));
  EXPECT_THAT(trace_error(R"({"jobs": [{"job_id": 1, "user_name": "ann"}]})"), HasSubstr("squeue"));
}

TEST(Accounting, SacctsJsonMayBeOneLongLine) {
  std::string file = R"({"jobs":[)";
  for (int job = 1; job <= 3'000; ++job) {
    file += fmt::format(
        R"({}{{"job_id":{},"user":"ann","time":{{"elapsed":1,"submission":9,"start":9,"end":10}}}})",
        job == 1 ? "" : ",", job);
  }
  EXPECT_EQ(trace_in(file + "]}").jobs.size(), 3'000);
}

TEST(Accounting, PbsAndTorqueCountEachRunThatEnded) {
  const std::string log =
      "01/13/2027 10:00:00;Q;1.head;queue=batch\n"
      "01/13/2027 10:00:00;S;1.head;user=ann qtime=1000 start=1010\n"
      "01/13/2027 10:00:00;R;1.head;user=ann queue=q qtime=1000 start=1010 exec_host=a/0*4 end=1020\n"
      "01/13/2027 10:00:00;E;1.head;user=ann account=\"a b=c\" queue=q qtime=1000 start=1030 exec_host=a/0*4 "
      "Resource_List.mem=2kb Resource_List.ngpus=1 Resource_List.walltime=01:00:00 end=1100 "
      "resources_used.walltime=00:01:20\n"
      "01/13/2027 10:00:00;E;2[].head;user=bob queue=q qtime=1005 start=0 end=1100\n"
      "01/13/2027 10:00:00;E;2[1].head;user=bob queue=r qtime=1005 start=1005 exec_host=n-1/0-3,6+n-2/0 "
      "Resource_List.ncpus=1 Resource_List.pmem=100b end=1100 resources_used.walltime=00:00:50\n"
      "01/13/2027 10:00:00;E;3.head;user=cy queue=q qtime=1005 start=0 end=1100\n";
  const Trace trace = trace_in(log, {"cpus", "gpus", "queue"});
  EXPECT_THAT(rows_of(trace),
              ElementsAre("1 ann 0 10 0 4 0 q", "1 ann 0 70 3600 4 1 q", "2[1] bob 5 50 0 6 0 r"));
  EXPECT_THAT(skips_of(trace), ElementsAre(Pair(Skip::job_step, 1), Pair(Skip::never_started, 1)));
  EXPECT_THAT(rows_of(trace_in(log, {"memory"})),
              ElementsAre("1 ann 0 10 0 0", "1 ann 0 70 3600 2048", "2[1] bob 5 50 0 600"));
  EXPECT_THAT(trace_error(log.substr(0, log.size() - 12)),
              HasSubstr("log:7: this record of a job's end has no end="));
}

std::string grid_line(std::string_view times, std::string_view slots_and_task, std::string_view flags,
                      std::string_view process = "NONE") {
  std::string usage;
  for (int field = 12; field < 32; ++field) usage += "0:";
  return fmt::format(
      "all.q:n1:lab:ann:run.sh:7:sge:0:{}:{}NONE:dept:smp:{}:1.0:1.0:0.0:{}:0.000000:{}:9.0:0:0\n", times,
      usage, slots_and_task, flags, process);
}

TEST(Accounting, GridEngineCountsJobsAndNotTheirProcesses) {
  const std::string log =
      "# Version: 8.1.9\n#\n" +
      grid_line("1800000000:1800000010:1800000070", "4:0", "-l h_rt=1:00:00,h_vmem=1K -pe smp 4") +
      grid_line("0:1800000010:1800000070", "4:0", "-pe smp 4", "1.n1") +
      grid_line("1800000005000:1800000005000:1800000006500", "1:2", "-l h_rt=60") +
      grid_line("0:0:0", "0:0", "NONE");
  const Trace trace = trace_in(log, {"cpus", "memory", "group"});
  EXPECT_THAT(rows_of(trace), ElementsAre("7 ann 0 60 3600 4 4096 lab", "7_2 ann 5 1.5 60 1 0 lab"));
  EXPECT_THAT(skips_of(trace), ElementsAre(Pair(Skip::job_step, 1), Pair(Skip::never_started, 1)));
  EXPECT_THAT(trace_error(log.substr(0, log.size() - 40)),
              HasSubstr("log:6: this line is not a whole record"));
}

TEST(Accounting, AFormatThatHasNoReaderIsNamed) {
  for (const auto& [file, name] : std::vector<std::pair<std::string, std::string>>{
           {"\"JOB_FINISH\" \"10.1\" 1800000000 7\n", "LSF"},
           {"=====\nqname        all.q\n", "qacct"},
           {"Job Id: 7.head\n    Job_Name = a\n", "qstat -f"},
           {"JobId=7 UserId=ann(1000) Name=a\n", "scontrol"},
           {"  JOBID PARTITION NAME USER ST TIME NODES NODELIST(REASON)\n", "squeue"},
           {"Owner = \"ann\"\nClusterId = 7\n", "HTCondor"}})
    EXPECT_THAT(trace_error(file), HasSubstr(name));
}

}  // namespace
}  // namespace fairfeed::workload

#include "workload/job_file.h"

#include <algorithm>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "core/limits.h"
#include "text/input_error.h"

namespace fairfeed::workload {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::StartsWith;

std::vector<JobRow> jobs_in(std::string_view bytes, const std::vector<std::string>& required = {},
                            std::size_t piece = 4'096) {
  const auto read = [&](std::span<char> buffer) {
    const std::size_t count = bytes.copy(buffer.data(), std::min(buffer.size(), piece));
    bytes.remove_prefix(count);
    return count;
  };
  std::vector<JobRow> jobs;
  Problems problems;
  read_jobs({"jobs", read, required, "me"}, problems, [&](const JobRow& job) { jobs.push_back(job); });
  problems.throw_if_any();
  return jobs;
}

std::string error_in(std::string_view bytes, const std::vector<std::string>& required = {}) {
  try {
    jobs_in(bytes, required);
  } catch (const text::InputError& error) {
    return error.what();
  }
  return "no error";
}

std::string utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8U : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8U);
  }
  return bytes;
}

TEST(JobFile, EveryColumnIsRead) {
  for (const char* file :
       {"id,user,command,priority,batch,timeout,retries,team\nj1,ann,make,-3,nightly,1m,2,physics\n",
        R"({"id":"j1","user":"ann","command":"make","priority":-3,"batch":"nightly","timeout":60,)"
        R"("retries":2,"team":"physics","gpu":null})"}) {
    const JobRow job = jobs_in(file).at(0);
    EXPECT_EQ(job.name + job.user + job.command + job.batch, "j1annmakenightly");
    EXPECT_EQ(job.priority, -3);
    EXPECT_EQ(job.timeout, 60s);
    EXPECT_EQ(job.retries, 2);
    EXPECT_THAT(job.labels, ElementsAre(Pair("team", "physics")));
  }
}

TEST(JobFile, IsReadHoweverItWasSaved) {
  const std::u16string wide = u"user\tcommand\ttimeout\r\nZoë\techo 5€\t1.5\r\n";
  const std::vector<std::string> files{
      "user,command,timeout\nZoë,echo 5€,1.5",
      "\xEF\xBB\xBFuser,command,timeout\r\nZoë,echo 5€,1.5\r\n",
      "user,command,timeout\rZoë,echo 5€,1.5\r",
      "user,command,timeout\nZo\xEB,echo 5\x80,1.5\n",
      "user;command;timeout\nZoë;echo 5€;1,5\n",
      "sep=;\nuser;command;timeout;;\nZoë;echo 5€;1,5;;\n",
      "user,command,timeout\nZoë,echo 5€,\"1,5\"\n",
      " User , COMMAND ,Timeout \n Zoë , echo 5€, 1.5 \n",
      "\"Jobs, for \"\"May\"\"\",,\n,,\nuser,command,timeout\n\n,,\nZoë,echo 5€,1.5\n,,\n\n",
      "\"user\",\"command\",\"timeout\"\n\"Zoë\",\"echo 5€\",\"1.5\"\n",
      ",user,command,timeout\n0,Zoë,echo 5€,1.5\n",
      "user|command|timeout\nZoë|echo 5€|1.5\nuser|command|timeout\n",
      "\xEF\xBB\xBF\n{\"User\": \"Zo\\u00eb\", \"command\": \"echo 5€\", \"timeout\": 1.5}\r\n\r\n",
      "\xFF\xFE" + utf16(wide, false),
      "\xFE\xFF" + utf16(wide, true),
      utf16(wide, false),
      utf16(wide, true)};
  for (const std::string& file : files) {
    for (const std::size_t piece : {1U, 3U, 4'096U}) {
      const std::vector<JobRow> jobs = jobs_in(file, {}, piece);
      ASSERT_EQ(jobs.size(), 1) << file;
      EXPECT_EQ(jobs[0].user + "/" + jobs[0].command, "Zoë/echo 5€") << file;
      EXPECT_EQ(jobs[0].timeout, 1500ms) << file;
    }
  }
}

TEST(JobFile, Utf16KeepsCharactersOfTwoUnits) {
  EXPECT_EQ(jobs_in(utf16(u"user,command\nann,echo 🙂", false), {}, 1).at(0).command, "echo 🙂");
}

TEST(JobFile, AQuotedCellSpansLinesAndLaterLinesKeepTheirNumbers) {
  const std::vector<JobRow> jobs =
      jobs_in("user,command\r\nann,\"echo \"\"a\"\"\r\n\r\necho b\"\r\nbob,true\r\n");
  ASSERT_EQ(jobs.size(), 2);
  EXPECT_EQ(jobs[0].command, "echo \"a\"\n\necho b");
  EXPECT_EQ(jobs[0].where.line, 2);
  EXPECT_EQ(jobs[1].where.line, 5);
}

TEST(JobFile, ACommandKeepsItsOwnQuotes) {
  EXPECT_EQ(jobs_in("user,command\nann,echo \"a b\"\n").at(0).command, "echo \"a b\"");
  EXPECT_EQ(jobs_in("user\tcommand\nann\t\"$EDITOR\" a,b\n").at(0).command, "\"$EDITOR\" a,b");
}

RC_GTEST_PROP(JobFile, AnyQuotedCommandComesBackAsItWas, ()) {
  const std::string command = "x" + *rc::gen::container<std::string>(rc::gen::elementOf("a ,;\t|\"\n'\\"s));
  const std::string separator = *rc::gen::element(","s, ";"s, "\t"s);
  std::string quoted = "\"";
  for (const char c : command) quoted.append(c == '"' ? 2 : 1, c);
  const std::vector<JobRow> jobs =
      jobs_in("command" + separator + "user\n" + quoted + '"' + separator + "ann\n");
  RC_ASSERT(jobs.size() == 1U);
  RC_ASSERT(jobs[0].command == command);
}

RC_GTEST_PROP(JobFile, AnyBytesGiveJobsOrAnErrorWithALine, (const std::string& noise)) {
  const std::string error = error_in(*rc::gen::element(""s, "user,command\n"s, "{"s, "\xFF\xFE"s) + noise);
  RC_ASSERT(error == "no error" || (error.starts_with("jobs:") && error[5] >= '1' && error[5] <= '9'));
}

TEST(JobFile, AnotherColumnCanBeRequired) {
  EXPECT_THAT(jobs_in("user,command,GB\nann,true,2.5\n", {"gb"}).at(0).labels,
              ElementsAre(Pair("gb", "2.5")));
  EXPECT_THAT(error_in("user,command\nann,true\n", {"gb"}), StartsWith("jobs:1: missing column \"gb\""));
  EXPECT_THAT(error_in("user,command,gb\nann,true,\n", {"gb"}), StartsWith("jobs:2: \"gb\" is missing"));
}

TEST(JobFile, AFaultNamesItsLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "jobs:1: the file is empty"},
      {"user,command,User\n", "jobs:1: two columns are named \"user\""},
      {"user,command\nann,\n", "jobs:2: \"command\" is missing or empty"},
      {"user,command\nann,echo a,b\n", "jobs:2: this row has 3 values, but the header has 2 columns"},
      {"user,command\nann,\"true\nbob,true\n", "jobs:2: a quote opens here and never closes"},
      {"user,command\nann,\"a\" b\n", "jobs:2: column 2 has text after its closing quote"},
      {"user,command,priority\nann,true,1.5\n", "jobs:2: priority \"1.5\" is not a whole number"},
      {"user,command,retries\nann,true,-1\n", "jobs:2: retries \"-1\" is not a whole number"},
      {"user,command,timeout\nann,true,soon\n", "jobs:2: timeout \"soon\" is not a duration"},
      {"user,command\nZoë,true\nZo\xEB,true\n",
       "jobs:3: this line is not in the encoding of the lines above"},
      {"user,command\nann,tr\0ue\n"s, "jobs:2: this is a binary file"},
      {"PK\x03\x04", "jobs:1: this is a binary file, a workbook"},
      {"\xFF\xFEu\0s"s, "jobs:1: the file ends in the middle of a UTF-16 character"},
      {R"([{"user": "ann"}])", "jobs:1: this looks like one JSON list"},
      {"[\n {\n  \"user\": \"ann\"\n }\n]\n", "jobs:1: this looks like one JSON list"},
      {"# jobs\n{\"user\": \"ann\"}\n", "jobs:1: this line is not a job, but JSON follows"},
      {"\n{\"user\": \"ann\",\n", "jobs:2: this line is not a job: it is not valid JSON"},
      {R"({"user": "a", "USER": "b"})", "jobs:1: this line is not a job: it has \"USER\" twice"},
      {R"({"user": "a", "command": ["ls"]})", "jobs:1: this line is not a job: its command is not a string"},
      {R"({"user": "a", "command": "\u0000"})", "jobs:1: this line is not a job: it holds a NUL"},
      {"{\"a\":" + std::string(50'000, '['),
       "jobs:1: this line is not a job: it nests deeper than the limit"}};
  for (const auto& [file, message] : cases) EXPECT_THAT(error_in(file), StartsWith(message));
}

TEST(JobFile, ManyFaultsAreShownAtOnceUpToALimit) {
  std::string file = "user,command\n";
  for (int i = 0; i < 100; ++i) file += ",true\n";
  EXPECT_THAT(error_in(file), HasSubstr("\njobs:21: \"user\" is missing or empty; every job needs one\n"
                                        "stopped looking after 20 problems"));
}

TEST(JobFile, ARowMayFillTheLimitAndNoMore) {
  const std::string full = "user,command\na," + std::string(limits::max_row_bytes - 2, 'x');
  EXPECT_EQ(jobs_in(full).size(), 1);
  EXPECT_THAT(error_in(full + "x"), StartsWith("jobs:2: the line is longer than the limit of 128,000 bytes"));
}

TEST(JobFile, AnEndlessLineIsRefusedWithoutReadingItAll) {
  std::size_t given = 0;
  const auto endless = [&](std::span<char> buffer) {
    std::ranges::fill(buffer, 'x');
    given += buffer.size();
    return buffer.size();
  };
  Problems problems;
  EXPECT_THROW(read_jobs({"jobs", endless}, problems, [](const JobRow&) {}), text::InputError);
  EXPECT_LT(given, 2 * limits::max_row_bytes);
}

}  // namespace
}  // namespace fairfeed::workload

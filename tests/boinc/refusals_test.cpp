// What is refused at the start, and the layouts that are not.
#include <sys/shm.h>

#include <map>

#include "admin.h"

namespace fairfeed::test {
namespace {

class BoincStart : public Admin {
 protected:
  void expect_refused(const std::string& flags, const std::string& cause, int code = 2) {
    for (const char* command : {"", "check"}) {
      const Printed printed = sh(fmt::format("fairfeed-boinc {} {}", command, flags));
      EXPECT_EQ(printed.code, code) << flags << printed;
      EXPECT_THAT(printed.err, HasSubstr(cause)) << flags;
      EXPECT_LT(::shmget(site.key(), 0, 0), 0);
    }
  }
};

TEST_F(BoincStart, ReadsASitesOwnLayoutFromItsPrograms) {
  for (const char* flags : {"-gdwarf-4", "-gdwarf-5 -gz"}) {
    build("stock", "", "", flags);
    EXPECT_EQ(sh("fairfeed-boinc layout --layout-from stock").out,
              sh("fairfeed-boinc layout --layout master").out);
  }

  site.sql("insert into app (name) select seq from seq_1_to_15");
  site.submit({.user = 1, .jobs = 300});
  build("cgi-bin/cgi", "apps[10]", "apps[20]");
  site.start_feeder();
  EXPECT_EQ(Slots{site}.offset_of(0), 26'284'760 + 10 * 656);
  take({.jobs = 150});

  ASSERT_EQ(sh("fairfeed-boinc layout > own.toml && cp cgi-bin/cgi bin/copy && strip cgi-bin/cgi").code, 0);
  site.start_feeder({"--layout", "own.toml"});
  site.start_feeder({"--layout-from", "bin/copy"});
  take({.jobs = 150});
}

TEST_F(BoincStart, RefusesALayoutInDoubt) {
  expect_refused("", "the segment's layout is unknown");
  expect_refused("--layout 2.0", "the shipped layouts are 1.4, 1.6, master");
  expect_refused("--layout-from config.xml", "not a program with debug information");
  expect_refused("--layout-from nothing", "cannot read nothing");

  build("bin/other", "int32 res_priority;", "int32 res_priority; int32 res_colour;");
  expect_refused("--layout-from bin/other", "WU_RESULT.res_colour is unknown");
  build("bin/other", "int32 batch;", "int32 batch; int32 colour;");
  expect_refused("--layout-from bin/other", "no column for WORKUNIT.colour");
  build("bin/other", "int32 hr_class;", "int32 hr_class : 9;");
  expect_refused("--layout-from bin/other", "WORKUNIT.hr_class is of the type unknown");
  build("bin/other", "int32 state;", "int64 state;");
  expect_refused("--layout-from bin/other", "WU_RESULT.state is not of the usual type");

  // The sizes are the same, so the scheduler would not notice.
  build("cgi-bin/cgi", "int32 res_priority;int32 res_server_state;",
        "int32 res_server_state;int32 res_priority;");
  expect_refused("--layout 1.6",
                 "WU_RESULT.res_priority is int32 at 66348 in the first and int32 at 66352 in the second");
  build("bin/feeder");
  expect_refused("", "have different layouts");
}

TEST_F(BoincStart, RefusesABadLayoutFile) {
  const auto edited = [&](const std::string& script) {
    sh("fairfeed-boinc layout --layout master | sed '" + script + "' > bad.toml");
  };
  edited("s/^resultid = .66336/resultid = [66328/");
  expect_refused("--layout bad.toml", "WU_RESULT.resultid overlaps");
  edited("s/^sizeof = 66320/sizeof = 66000/");
  expect_refused("--layout bad.toml", "does not fit its struct");
  edited("s/^ready = .*/ready = 0/");
  expect_refused("--layout bad.toml", "this is not a member");
}

TEST_F(BoincStart, RefusesWhatItCannotDoByName) {
  const auto configured = [&](const std::string& elements, const std::string& cause, int code = 2) {
    site.configure(elements);
    expect_refused("--layout master", cause, code);
  };
  configured("<hr_allocate_slots/>", "config.xml:7: <hr_allocate_slots> keeps slots");
  configured("<shmem_work_items>many</shmem_work_items>", "config.xml:7: <shmem_work_items> is \"many\"");
  configured("<shmem_work_items>40000</shmem_work_items>", "lower it to 31957");
  configured("<shmem_key/>", "<shmem_key> is missing or 0");
  configured("<db_host>localhost:http</db_host>", "<db_host> has a bad port");
  configured("<project_dir>/</project_dir>", "<project_dir> is not the folder");
  configured("<oops>", "config.xml:8: this is not XML");
  configured("<db_name>other</db_name>", "Unknown database 'other'", 3);

  site.sql("update app set homogeneous_redundancy = 1 where id = 1");
  configured("<homogeneous_redundancy>1</homogeneous_redundancy>",
             "both in config.xml and for the app \"x\"");
  site.sql("update app set n_size_classes = 2 where id = 2");
  configured("", "run bin/size_census");
  site.sql("update app set n_size_classes = 0");
  site.sql("insert into app (name) select seq from seq_1_to_9");
  configured("", "a larger MAX_APPS");
  site.sql("delete from app where id > 2");
  site.sql("alter table result drop index ind_res_st");
  configured("", "add index ind_res_st");
}

TEST_F(BoincStart, ItsFilesAreReadUpToTheirLimits) {
  sh("fairfeed-boinc layout --layout master > own.toml");
  for (const auto& [file, most] : {std::pair{"config.xml", 8'000'000U}, {"own.toml", 1'000'000U}}) {
    std::string text = read(file);
    text.resize(most + 1, '\n');
    write(file, text);
    expect_refused("--layout own.toml", fmt::format("has over {} bytes", most));
    write(file, text.substr(0, most));
    const Printed printed = sh("fairfeed-boinc check --layout own.toml");
    EXPECT_EQ(printed.code, 0) << file << printed;
  }
}

TEST_F(BoincStart, AQueryThatFailsAfterSomeRowsIsNotTakenForAShortAnswer) {
  const auto up_to = [&](int last) {
    return site.sql(
        fmt::format("select (select 1 from seq_1_to_2 where s.seq > 50000) from seq_1_to_{} s", last));
  };
  EXPECT_THAT([&] { up_to(50'001); },
              testing::ThrowsMessage<boinc::DatabaseError>(HasSubstr("more than 1 row")));
  EXPECT_EQ(up_to(50'000).size(), 50'000);
}

TEST_F(BoincStart, RefusesFlagsThatWouldMislead) {
  write("runtime.toml", "[node.u]\norder = \"fair_share\"\nby = \"user\"\ncharge = \"runtime\"\n");
  write("team.toml", "[node.u]\norder = \"fair_share\"\nby = \"team\"\n");
  write("cpus.toml", "[node.u]\nlimit = { cpus = 4 }\n");
  const std::map<std::string, std::string> causes{{"--allapps --purge_stale 30", "write 30m or 30s"},
                                                  {"--allapps --by_batch", "are two policies"},
                                                  {"--allapps --policy fair", "is a policy too"},
                                                  {"--random_order --priority_asc", "ask for two orders"},
                                                  {"--mod 3 3", "--mod"},
                                                  {"--mod 3", "--mod"},
                                                  {"--user ann", "--user"},
                                                  {"--appids 1,,2", "--appids"},
                                                  {"--policy computng", "did you mean \"computing\"?"},
                                                  {"--policy runtime.toml", "write charge = \"flops\""},
                                                  {"--policy team.toml", "no label \"team\""},
                                                  {"--policy cpus.toml", "demand = { cpus = 1 }"},
                                                  {"--project bin", "not a BOINC project"},
                                                  {"--colour", "see fairfeed-boinc --help"}};
  for (const auto& [flags, cause] : causes) expect_refused("--layout master " + flags, cause);
}

}  // namespace
}  // namespace fairfeed::test

// What a job inherits from its worker, and what is left of it when it has ended.
#include <csignal>

#include "os/disk.h"
#include "support/accounts.h"

namespace fairfeed::test {
namespace {

/// The job is run by the server's own worker, by `fairfeed work` through slots, or by one with a token.
class AnyWorker : public Accounts, public testing::WithParamInterface<std::string> {
 protected:
  /// `before` is a script that runs in the shell which becomes the worker.
  void start_worker(const std::string& before, const std::string& flags = "-j 1") {
    write("worker.sh", before + "\nexec fairfeed \"$@\"");
    if (GetParam() == "serve") {
      serve(flags, "sh worker.sh");
      return;
    }
    serve();
    ok("fairfeed token create --role worker > token");
    spawn("sh worker.sh work " + flags + (GetParam() == "leases" ? " --token-file token" : ""));
  }

  std::string output_of(const std::string& command, const std::string& flags = "") {
    write("open/job.sh", command);
    return ok(
        fmt::format("{0}./fairfeed logs -f $({0}./fairfeed submit {1} --shell -- \"$(cat open/job.sh)\")",
                    as("daemon"), flags));
  }
};
INSTANTIATE_TEST_SUITE_P(, AnyWorker, testing::Values("serve", "slots", "leases"),
                         [](const auto& test) { return test.param; });

TEST_P(AnyWorker, AJobStartsAsIfItsUserHadLoggedIn) {
  start_worker("exec 7</etc/passwd; trap '' HUP USR1; umask 0; ulimit -Sn 3333");
  EXPECT_EQ(output_of("ls /proc/$$/fd"), "0\n1\n2");
  EXPECT_EQ(output_of("grep -E 'Sig(Ign|Blk)' /proc/self/status | grep -vc '\t0*$' || true"), "0");
  EXPECT_EQ(output_of("umask; ulimit -Sn"), "0022\n1024");
  EXPECT_EQ(output_of("echo out >/dev/stdout; echo err >/dev/stderr"), "out\nerr");
}

TEST_P(AnyWorker, ADeviceIsFreeOnlyWhenAllOfItsLastJobHasEnded) {
  start_worker("", "-j 2 --has gpus=1");
  ok("fairfeed submit --need gpus=1 --shell -- \"(setsid sh -c 'trap \\\"\\\" TERM; echo \\$\\$ >> pids; "
     "exec sleep 999' &); "
     "timeout 900 sh -c 'echo \\$\\$ >> pids; exec sleep 999'\"");
  await_lines("pids", 2);
  ok("fairfeed submit --need gpus=1 --shell -- 'for pid in $(cat pids); do ! kill -0 $pid || exit 1; done'");
  ok("fairfeed cancel 1 && fairfeed wait 2");
}

TEST_P(AnyWorker, AJobOfAnotherAccountSeesOnlyItsOwnCards) {
  start_worker("export CUDA_VISIBLE_DEVICES=2,3 HIP_VISIBLE_DEVICES=2,3 CUDA_DEVICE_ORDER=PCI_BUS_ID",
               "-j 1 --has gpus=2");
  const std::string show = "echo $CUDA_VISIBLE_DEVICES/$HIP_VISIBLE_DEVICES/$CUDA_DEVICE_ORDER";
  EXPECT_EQ(output_of(show, "--need gpus=1"), "2/2/PCI_BUS_ID");
  EXPECT_EQ(output_of(show), "//PCI_BUS_ID");
}

TEST_P(AnyWorker, AWorkerThatOffersNoCardsPassesOnItsOwnChoice) {
  start_worker("export CUDA_VISIBLE_DEVICES=3");
  EXPECT_EQ(output_of("echo $CUDA_VISIBLE_DEVICES"), "3");
}

TEST_P(AnyWorker, AStoppedWorkerLosesAJobThatIsPastItsTimeout) {
  start_worker("");
  ok("fairfeed submit --timeout 1s --shell -- 'echo $$ > pid; kill -STOP $(cut -d\" \" -f4 /proc/$PPID/stat) "
     "$PPID; exec sleep 999'");
  EXPECT_TRUE(becomes(1, "failed"));
  EXPECT_EQ(job(1)["reason"], "it ran past its timeout");
  EXPECT_TRUE(eventually([&] { return !is_running(std::stoi(read("pid"))); }));
  ok("fairfeed submit -- true && fairfeed wait 2");
}

using Isolation = Team;

TEST_F(Isolation, AWorkerThatIsStoppedWithAllAboveItIsWoken) {
  serve();
  const Process& work = spawn("fairfeed work -j 1");
  write("stop.sh", fmt::format("kill -STOP {} $(cut -d' ' -f4 /proc/$PPID/stat) $PPID", work.pid()));
  ok("fairfeed submit --shell -- '. ./stop.sh'");
  EXPECT_TRUE(becomes(1, "done"));
  work.send(SIGCONT);
}

TEST_F(Isolation, AJobKeepsTheLimitsThatItsServerWasStartedWith) {
  write("limited.sh", "ulimit -Sn 777; exec fairfeed \"$@\"");
  serve("-j 1", "sh limited.sh");
  EXPECT_EQ(ok("fairfeed submit --shell -- 'ulimit -Sn' && fairfeed logs -f 1"), "1\n777");
}

TEST_F(Isolation, AWorkerCannotOfferMoreCardsThanItMayUse) {
  for (const char* command : {"serve", "work"}) {
    expect_refused(fmt::format("CUDA_VISIBLE_DEVICES=2,3 timeout 60 fairfeed {} --has gpus=3", command),
                   "use 2 of them");
    expect_refused(fmt::format("CUDA_VISIBLE_DEVICES= timeout 60 fairfeed {} --has gpus=1", command),
                   "use 0 of them");
  }
}

TEST_F(Isolation, AFolderWhoseLogsAreOfOtherJobsIsRefused) {
  ok("fairfeed pause && fairfeed resume && cp shared/queue.db older.db");
  serve("-j 1");
  ok("fairfeed submit -- echo secret && fairfeed wait 1");
  server->send(SIGTERM);
  server->wait();
  for (const std::string mishap :
       {"cp older.db shared/queue.db", ": > shared/queue.db", "rm shared/queue.db"}) {
    ok(mishap);
    expect_refused("timeout 60 fairfeed serve", "has the output of job 1");
    expect_refused("fairfeed submit -- true", "has the output of job 1");
  }
  EXPECT_FALSE(has("shared/queue.db"));
  EXPECT_EQ(ok("mv shared/logs old && fairfeed submit -- true && fairfeed logs 1"), "1");
}

// The files are those of a container with one CPU's time and a gibibyte.
TEST_F(Isolation, AWorkerHeedsItsContainersLimits) {
  if (sh("unshare -rm mount -t tmpfs none /sys/fs/cgroup").code != 0)
    GTEST_SKIP() << "this needs a mount namespace";
  write("pod.sh", R"(mount -t tmpfs none /sys/fs/cgroup && cd /sys/fs/cgroup && mkdir cpu memory
    echo 100000 100000 > cpu.max; echo 100000 | tee cpu/cpu.cfs_quota_us > cpu/cpu.cfs_period_us
    echo 1073741824 | tee memory.max > memory/memory.limit_in_bytes
    exec fairfeed "$@")");
  serve("", "unshare -rm sh pod.sh");
  EXPECT_THAT(read("serve.log"), HasSubstr(" 1 slot here"));
  EXPECT_TRUE(eventually([&] {
    return api("GET", "/v1/status")["workers"]["has"] == Json{{"cpus", 1}, {"memory", 1'073'741'824}};
  }));
}

TEST_F(Isolation, AQueueOnANetworksDiskIsToldFromOneThatIsNot) {
  write("mounts", "/dev/sda / ext4 rw 0 0\nfiler:/home /home nfs4 rw 0 0\n/dev/sdb /home/local xfs rw 0 0\n");
  const std::string mounts = path() / "mounts";
  EXPECT_EQ(os::network_file_system("/home/ann/queue", mounts.c_str()), "nfs4");
  for (const char* local : {"/home/local/queue", "/homework"})
    EXPECT_EQ(os::network_file_system(local, mounts.c_str()), std::nullopt) << local;
}

// The command's own table of mounts is replaced, and says that the folder is on NFS.
TEST_F(Isolation, AQueueOnANetworksDiskIsWarnedOf) {
  write("mounts", "filer:/home " + std::filesystem::canonical(path()).string() + " nfs4 rw 0 0\n");
  write("nfs.sh", R"(mount --bind mounts /proc/$$/mounts && exec "$@")");
  if (sh("unshare -rm sh nfs.sh true").code != 0) GTEST_SKIP() << "this needs a mount namespace";
  write("jobs.csv", "user,command\nann,true\n");
  const auto warns = HasSubstr("is on a network file system (nfs4)");
  for (const std::string command : {"run jobs.csv --queue kept", "submit -- true"})
    EXPECT_THAT(sh("unshare -rm sh nfs.sh fairfeed " + command).err, warns) << command;
  serve("-j 0", "unshare -rm sh nfs.sh fairfeed");
  EXPECT_THAT(read("serve.log"), warns);
  EXPECT_THAT(sh("fairfeed run jobs.csv --queue other").err, Not(warns));
}

}  // namespace
}  // namespace fairfeed::test

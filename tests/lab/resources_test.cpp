// GPUs, and keeping jobs to what they asked for.
#include "lab.h"

namespace fairfeed::test {
namespace {

// The same promises hold under a cgroup and without one, so these run under whichever this process is given.
class Enforcing : public Lab {
 protected:
  void SetUp() override { serve("-j 2 --enforce"); }

  Json attempt(const std::string& flags) {
    const int id = std::stoi(ok("fairfeed submit " + flags));
    sh(fmt::format("fairfeed wait {}", id));
    return job(id)["attempts"].at(0);
  }
};

TEST_F(Enforcing, AJobPastItsMemoryEndsForThatReasonAndNoOtherDoes) {
  EXPECT_THAT(read("serve.log"), testing::ContainsRegex("--enforce (uses cgroup v2|watches)"));
  const std::string holding = " --shell -- '(head -c 60M /dev/zero; sleep 1) | tail -n 1 >/dev/null'";
  const Json over = attempt("--need memory=20M" + holding);
  EXPECT_EQ(over["ending"], "out_of_memory");
  EXPECT_THAT(over["reason"], HasSubstr("out of memory, past the 20M"));
  const Json within = attempt("--need memory=200M" + holding);
  EXPECT_EQ(within["exit_code"], 0);
  EXPECT_THAT(within["peak_memory"].get<double>(),
              testing::AllOf(testing::Ge(60 << 20), testing::Le(100 << 20)));
}

TEST_F(Enforcing, AJobGetsNoMoreCpuTimeThanItAskedFor) {
  const Json spun = attempt("--need cpus=0.2 --timeout 3s --shell -- 'while :; do :; done'");
  EXPECT_GT(spun["cpu_time"], 0.05);
  EXPECT_LT(spun["cpu_time"].get<double>() / spun["runtime"].get<double>(), 0.35);
}

TEST_F(Enforcing, UnderADelegatedCgroupEachJobHasItsOwn) {
  if (read("serve.log").find("uses cgroup v2") == std::string::npos)
    GTEST_SKIP() << "this needs a delegated cgroup";
  EXPECT_EQ(ok("fairfeed submit --wait --need memory=64M --need cpus=0.5 --shell -- "
               "'cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup) && cat memory.max cpu.max'"),
            "67108864\n50000 100000");
}

TEST_F(Lab, WithoutEnforceAJobIsMeasuredAndLeftAlone) {
  serve("-j 1");
  ok("fairfeed submit --wait --need memory=10M --shell -- 'head -c 60M /dev/zero | tail -n 1 >/dev/null'");
  EXPECT_GE(job(1)["attempts"][0]["peak_memory"], 60 << 20);
  EXPECT_GT(job(1)["attempts"][0]["cpu_time"], 0);
}

TEST_F(Lab, GpusAreFoundAndOneThatSomethingElseUsesIsPassedOver) {
  expect_refused("PATH=/nowhere $(command -v fairfeed) serve --has gpus=auto", "nvidia-smi");
  write("nvidia-smi", "#!/bin/sh\ncase $1 in *apps*) cat " + (path() / "apps").string() +
                          ";; *) printf 'GPU-a, 0\\nGPU-b, 1\\n';; esac\n");
  ok("chmod +x nvidia-smi");
  write("apps", fmt::format("GPU-a, {}\n", ::getpid()));
  serve("-j 2 --has gpus=auto --name alpha", "env -u CUDA_VISIBLE_DEVICES PATH=$PWD:$PATH fairfeed");
  EXPECT_EQ(ok("fairfeed submit --wait --need gpus=1 -- printenv CUDA_VISIBLE_DEVICES"), "1");
  EXPECT_THAT(ok("fairfeed workers"), HasSubstr("1 of 2 gpus (something else is using 0)"));
  ok("fairfeed submit --need gpus=2" + gated("a"));
  EXPECT_EQ(job(2)["state"], "queued");
  write("apps", "");
  await_run("a");
}

TEST_F(Lab, HalvesShareOneGpuAndLeaveTheOtherWhole) {
  serve();
  const Json offer{{"worker", "w"}, {"has", {{"gpus", 2}}}, {"max", 8}};
  add("ann", 3, {{"need", {{"gpus", 0.5}}}});
  const Json halves = lease(offer);
  ASSERT_EQ(halves.size(), 3);
  EXPECT_EQ(halves[0]["devices"], halves[1]["devices"]);
  EXPECT_NE(halves[0]["devices"], halves[2]["devices"]);
  complete(halves[0]);
  add("ann", 1, {{"need", {{"gpus", 1}}}});
  EXPECT_THAT(lease(offer), IsEmpty()) << "half of each is free";
  complete(halves[1]);
  EXPECT_EQ(lease(offer).at(0)["devices"], halves[0]["devices"]);
  expect_refused("fairfeed submit --need gpus=1.5 -- true", "gpus");
}

}  // namespace
}  // namespace fairfeed::test

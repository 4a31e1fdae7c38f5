// Each limit that the manual states of a file or a flag, just reached and just passed.
#include "simulator.h"
#include "support/edge.h"

namespace fairfeed::test {
namespace {

class Limits : public Simulator {
 protected:
  void expect_edges(const std::string& command, const std::vector<Edge>& edges) {
    write("one.csv", "user,command,runtime\nann,true,1\nbob,true,1\n");
    for (const Edge& edge : edges) {
      const auto at = [&](std::int64_t count) {
        return sh(command.empty() ? edge.script_at(count)
                                  : "{ " + edge.script_at(count) + "; } >in && " + command);
      };
      const Printed within = at(edge.most);
      EXPECT_EQ(within.code, 0) << edge.script << '\n' << within.err;
      const Printed beyond = at(edge.most + 1);
      EXPECT_EQ(beyond.code, 2) << edge.script;
      EXPECT_THAT(beyond.err, testing::HasSubstr(edge.refusal)) << edge.script;
    }
  }
};

TEST_F(Limits, OfAJobFile) {
  expect_edges(
      "fairfeed run in",
      {{128'000, "echo user,command; printf 'a,#'; rep $((n - 3)) x; echo", "128,000"},
       {50, "rep $n title@; echo user,command; echo a,true", "header"},
       {16, R"(printf '{"user":"a","command":"true","x":'; rep $((n - 1)) [; rep $((n - 1)) ]; echo })",
        "16"},
       {1'000, "echo user,command,retries; echo a,true,$n", "retries"},
       {1'000'000'000'000'000, "echo user,command,priority; echo a,true,$n", "priority"},
       {3'650, "echo user,command,timeout; echo a,true,${n}d", "ten years"}});
}

TEST_F(Limits, OfAPolicyFile) {
  const std::string fair = R"(printf 'node.a={order="fair_share",by="user",'; )";
  expect_edges(
      "fairfeed policy check in",
      {{32, R"sh(echo 'root="n1"'; for i in $(seq $((n - 1))); do
                 echo "node.n$i={order='partitioned',by='k',each='n$((i + 1))'}"; done; echo "node.n$n={}")sh",
        "32"},
       {8'000'000, R"sh(echo 'node.a={}'; yes "#$(rep 998 x)" | head -c $((n - 11)); echo)sh", "8"},
       {128'000, "echo 'node.a={}'; printf '#'; rep $((n - 1)) x; echo", "128,000"},
       {1'000,
        R"sh(echo 'root="a"'; rep $((n - 1)) 'node.n&={}@'; printf 'node.a={order="partitioned",by="k",children={';
                  rep $((n - 2)) 'k&="n&",'; echo "k='n$((n - 1))'}}")sh",
        "1,000"},
       {100'000, R"(printf '[node.a]\norder="drf"\nby="user"\n[node.a.shares]\n'; rep $n 'u&=1@')",
        "100,000"},
       {64, "printf 'node.a.limit={'; rep $((n - 1)) 'r&=1,'; echo 'r=1}'", "64"},
       {1'000'000'000'000'000, "echo node.a.limit.r=$n", "10^15"},
       {1'000'000'000, fair + "echo default_share=$n}", "share"},
       {1'000'000'000, fair + "echo burst=$n}", "1"},
       {6, fair + "echo default_share=1e-$n}", "share"}});
}

TEST_F(Limits, OfATrace) {
  expect_edges(
      "fairfeed simulate -j1 in",
      {{36'525, "echo user,runtime; echo a,${n}d", "hundred years"},
       {3'652'425, "echo user,runtime,arrival; echo a,1,${n}d", "years"},
       {1'000'000,
        R"(printf '[user.a]\nruntime=1\njobs=1\n[user.b]\nruntime=1\njobs=1\ncopies=%d\n' $((n - 1)))",
        "users"}});
}

// Linux holds shared memory to the limit for files.
TEST_F(Limits, TheSlotsMustFitTheLargestFile) {
  write("one.csv", "user,command\nann,true\n");
  const Printed printed = sh("ulimit -f 2000; fairfeed run one.csv --queue q");
  EXPECT_EQ(printed.code, 3);
  EXPECT_THAT(printed.err, testing::HasSubstr("must fit `ulimit -f`"));
  EXPECT_EQ(sh("fairfeed run --queue q").code, 0);
}

TEST_F(Limits, OfAFlag) {
  expect_edges(
      "", {{1'000, "fairfeed run one.csv -j $n", "1000"},
           {1'000'000'000, "fairfeed run one.csv --burst $n", "--burst"},
           {1'000'000'000, "fairfeed run one.csv --share ann=$n", "--share"},
           {1'000'000'000'000, "(echo user,command,x; echo a,true,$n) | fairfeed run - --charge x", "10^12"},
           {10'000, "fairfeed tune one.csv -j1 --vary burst=1..$n --minimize finish --split 0.5", "10,000"}});
}

}  // namespace
}  // namespace fairfeed::test

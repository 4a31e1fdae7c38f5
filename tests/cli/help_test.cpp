// The man pages and the completions, in the programs that read them.
#include <fmt/core.h>

#include "support/user.h"

namespace fairfeed::test {
namespace {

using Help = User;

constexpr std::array<std::pair<std::string_view, std::string_view>, 5> completed{{
    {"fairfeed su", "submit"},
    {"fairfeed token cr", "create"},
    {"fairfeed submit --queue q --ret", "--retries"},
    {"fairfeed jobs --state fa", "failed"},
    {"fairfeed run --policy lan", "lanes.toml"},
}};

TEST_F(Help, EveryFlagOfEveryCommandIsOnAPageThatGroffAccepts) {
  const Printed checked = sh(R"sh(fairfeed manual man && cd man && ls | wc -l && for page in *.1; do
      groff -man -ww -z "$page" 2>&1
      groff -man -Tascii -P-cbou -rLL=300n "$page" >../page
      for flag in $($(echo "${page%.1}" | sed 's,-, ,; /slurm/!s,-, ,') --help | grep -oE '^  (-.,)?--[a-z-]+' | grep -oE -e '--.*'); do
        grep -qe "$flag" ../page || echo "$page lacks $flag"
      done
    done)sh");
  EXPECT_THAT(checked.out, testing::MatchesRegex("[2-9][0-9]\n")) << checked;
  EXPECT_FALSE(has("man/fairfeed-run-worker.1"));
  EXPECT_THAT(read("man/fairfeed-token-create.1"), testing::HasSubstr(R"(\fB\-\-role\fR \fIROLE\fR)"));
  EXPECT_THAT(sh("fairfeed --version").out, testing::MatchesRegex("fairfeed [0-9]+\\.[0-9]+\\.[0-9]+\n"));
}

// Each line is typed at a terminal, with a tab at its end.
TEST_F(Help, BashAndZshComplete) {
  write("lanes.toml", "");
  EXPECT_EQ(sh("fairfeed completions bash | shellcheck -s bash -").code, 0);
  for (const auto& [shell, setup] :
       {std::pair{"bash --norc", "source <(fairfeed completions bash)"},
        {"zsh -f", "fairfeed completions zsh >_fairfeed; fpath+=$PWD; autoload compinit; compinit -u -D"}}) {
    write("setup", fmt::format("{}; fairfeed() {{ echo fairfeed \"$@\" >>said; }}; touch ready\n", setup));
    std::string typed;
    std::string expected;
    for (const auto& [line, word] : completed) {
      typed += fmt::format("{}\t\n", line);
      expected += fmt::format("{} {}\n", line.substr(0, line.rfind(' ')), word);
    }
    write("typed", typed + "exit\n");
    const Printed screen =
        sh(fmt::format("rm -f said ready; (cat setup; until [ -e ready ]; do sleep 0.05; done; cat typed) | "
                       "TERM=xterm HISTFILE= script -qc '{} -i' /dev/null",
                       shell));
    EXPECT_EQ(read("said"), expected) << screen;
  }
}

TEST_F(Help, FishCompletes) {
  write("lanes.toml", "");
  for (const auto& [line, word] : completed) {
    const Printed offered = sh(fmt::format(
        "HOME=$PWD fish -N -c 'fairfeed completions fish | source; complete -C \"{}\"' | cut -f1", line));
    EXPECT_EQ(offered.out, fmt::format("{}\n", word)) << offered;
  }
}

TEST_F(Help, ATerminalGetsNoColour) {
  write("jobs.csv", "user,command\nann,sleep 0.4\nbob,false\n");
  sh("NO_COLOR=1 TERM=xterm script -qc 'fairfeed run -j1 jobs.csv --queue shared; fairfeed status; fairfeed "
     "run none' screen");
  EXPECT_THAT(read("screen"), testing::HasSubstr("1 failed"));
  EXPECT_THAT(read("screen"), testing::Not(testing::ContainsRegex("\x1b\\[[0-9;]*m")));
}

}  // namespace
}  // namespace fairfeed::test

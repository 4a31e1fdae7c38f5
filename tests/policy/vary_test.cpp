#include "policy/vary.h"

#include <gmock/gmock.h>

#include "policy/read.h"

namespace fairfeed::policy {
namespace {

constexpr std::string_view varied_policy = R"(# Équipes
root = "teams"
node.user = { limit = { cpus = 4 } }

[node.teams]  # the top
order = "fair_share"
by = "team"
shares = { "é" = 3, b = 1 }  # agreed in May
limit.cpus = 64
each = "user"
)";

TEST(Vary, AKeyMayLeaveOutWhatIsPlain) {
  for (const auto& [key, whole] : {std::pair{"shares.b", "node.teams.shares.b"},
                                   {"user.limit.cpus", "node.user.limit.cpus"},
                                   {"burst", "node.teams.burst"},
                                   {"user.rate", "node.user.rate"},
                                   {"demand.cpus", "demand.cpus"},
                                   {R"(shares."a.b")", R"(node.teams.shares."a.b")"}}) {
    EXPECT_EQ(to_string(find_key(varied_policy, key)), whole);
  }
  for (const char* key : {"cpus", "node.team.burst", "node.teams", "a..b", "", "\"a"})
    EXPECT_THROW(find_key(varied_policy, key), std::invalid_argument) << key;
}

TEST(Vary, OnlyTheValueChanges) {
  std::string expected{varied_policy};
  expected.replace(expected.find("b = 1"), 5, "b = 2.5");
  EXPECT_EQ(with_value(varied_policy, find_key(varied_policy, "b"), "2.5"), expected);
}

TEST(Vary, ANewKeyGoesInItsTableHoweverThatIsWritten) {
  std::string text{varied_policy};
  for (const auto& [key, value] : {std::pair{"burst", "7"},
                                   {"shares.c", "5"},
                                   {"limit.memory", "1K"},
                                   {"user.rate", "5/m"},
                                   {"user.limit.gpus", "2"},
                                   {"demand.cpus", "3"}}) {
    text = with_value(text, find_key(text, key), value);
  }
  const Spec spec = read_policy("p", text);
  EXPECT_EQ(spec.node("teams").sharing.burst, 7);
  EXPECT_EQ(spec.node("teams").sharing.shares.at("c"), 5);
  EXPECT_EQ(spec.node("teams").limit.capacity, (Resources{{"cpus", 64}, {"memory", 1024}}));
  EXPECT_EQ(spec.node("user").limit.capacity, (Resources{{"cpus", 4}, {"gpus", 2}}));
  EXPECT_EQ(spec.node("user").rates.at(0).count, 5);
  EXPECT_EQ(spec.demand["cpus"], 3);
  EXPECT_THAT(text, testing::HasSubstr("# agreed in May"));
}

}  // namespace
}  // namespace fairfeed::policy

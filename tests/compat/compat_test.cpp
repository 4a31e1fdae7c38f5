// What was written against each release, and stored with it. A release's folder never changes.
#include "support/manual.h"
#include "support/team.h"

namespace fairfeed::test {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> releases() {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator{FAIRFEED_SOURCE "/tests/compat"}) {
    if (entry.is_directory()) names.push_back(entry.path().filename());
  }
  return names;
}

// An object may have gained members, and "*" stands for any value.
// NOLINTNEXTLINE(misc-no-recursion): as deep as a reply
void expect_includes(const Json& now, const Json& pinned, const std::string& where) {
  if (!pinned.is_structured()) {
    EXPECT_TRUE(pinned == "*" || now == pinned) << where << " is " << now << ", and was " << pinned;
    return;
  }
  ASSERT_TRUE(now.type() == pinned.type() && (now.is_object() || now.size() == pinned.size()))
      << where << " is " << now;
  for (const auto& item : pinned.items()) {
    ASSERT_TRUE(now.is_array() || now.contains(item.key())) << where << " lacks " << item.key();
    expect_includes(now.is_array() ? now[std::stoul(item.key())] : now[item.key()], item.value(),
                    where + "/" + item.key());
  }
}

template <class Base>
class OfARelease : public Base, public testing::WithParamInterface<std::string> {
 protected:
  OfARelease() {
    fs::copy(FAIRFEED_SOURCE "/tests/compat/" + GetParam(), this->path(), fs::copy_options::recursive);
  }
};

class Release : public OfARelease<Team> {
 protected:
  // `check.sh` prints what the queue holds, then serves what is left of it.
  void expect_whole_and_working() {
    const std::string printed = ok("sh check.sh look");
    expect_includes(Json::parse(printed), Json::parse(read("stored.json")), "stored");
    serve();
    EXPECT_EQ(ok("sh check.sh finish") + '\n', read("finished.txt"));
  }
};
using ReleaseManual = OfARelease<Reader>;

INSTANTIATE_TEST_SUITE_P(Each, Release, testing::ValuesIn(releases()));
INSTANTIATE_TEST_SUITE_P(Each, ReleaseManual, testing::ValuesIn(releases()));

TEST_P(ReleaseManual, ItsCommandsAndItsPolicyDoTheSame) {
  const std::vector<Block> blocks = blocks_in("tests/compat/" + GetParam() + "/commands.md");
  ASSERT_FALSE(blocks.empty());
  for (const Block& block : blocks) follow(block.lines);
}

TEST_P(Release, ItsProgramDoesTheSame) {
  serve("-j 0");
  EXPECT_EQ(ok(FAIRFEED_BUILD "/tests/compat-" + GetParam()) + '\n', read("program.txt"));
}

TEST_P(Release, ItsRequestsGetTheSameReplies) {
  serve("-j 0 --listen 127.0.0.1:0");
  const std::string token = ok("fairfeed token create --role admin --user boss");
  std::string lease;
  const std::vector<std::string> lines = lines_of(read("exchange.jsonl"));
  ASSERT_FALSE(lines.empty());
  for (const std::string& line : lines) {
    const Json step = Json::parse(std::regex_replace(line, std::regex{"LEASE"}, lease));
    write("body", step[2].is_structured() ? step[2].dump() : step[2].get<std::string>());
    EXPECT_EQ(ok(fmt::format("curl -s -o reply -w '%{{http_code}}' -H 'Authorization: Bearer {}' "
                             "--data-binary @body -X {} '{}{}'",
                             token, step[0].get<std::string>(), url, step[1].get<std::string>())),
              step[3].dump())
        << line;
    const Json reply = step[4].is_string() ? Json(read("reply")) : Json::parse(read("reply"));
    expect_includes(reply, step[4], step[1]);
    if (step[1] == "/v1/lease") lease = reply.at("jobs").at(0).at("lease");
  }
}

TEST_P(Release, ItsSqliteQueueOpensWhole) {
  ok("mkdir shared && tar xzf queue.tar.gz --no-same-owner -C shared");
  expect_whole_and_working();
}

TEST_P(Release, ItsExportOpensWhole) {
  ok("fairfeed import export.gz");
  expect_whole_and_working();
}

TEST_P(Release, ItsPostgresDumpOpensWhole) {
  use_postgres();
  ok("psql -q -v ON_ERROR_STOP=1 -f dump.sql \"$FAIRFEED_QUEUE\"");
  expect_whole_and_working();
  EXPECT_EQ(ok("psql -Atq -f submit.sql \"$FAIRFEED_QUEUE\""), "t");
}

TEST_P(Release, ItsKilledRunCarriesOn) {
  ok("mkdir q && gunzip <run.db.gz >q/queue.db && touch resumed");
  EXPECT_EQ(ok("fairfeed run run.csv -j 1 --queue q") + '\n', read("resumed.txt"));
}

}  // namespace
}  // namespace fairfeed::test

// What one user or job could do to the rest of a queue, and may not.
#include <numeric>

#include "support/team.h"

namespace fairfeed::test {
namespace {

class Neighbours : public OnEitherStore {
 protected:
  static Json of_kinds(int from, int count, const Json& like) {
    Json jobs = Json::array();
    for (int kind = from; kind < from + count; ++kind) {
      jobs.push_back({{"payload", ""}, {"user", "ann"}, {"need", {{"cpus", kind}}}});
      jobs.back().update(like);
    }
    return {{"jobs", jobs}};
  }
};
INSTANTIATE_TEST_SUITE_P(Contract, Neighbours, both_stores);

TEST_P(Neighbours, HeldAndRetriedJobsCountAmongAUsersKinds) {
  serve();
  add("bob", 1);
  api("POST", "/v1/jobs", of_kinds(1, 600, {{"after", {1}}, {"batch", "first"}}));
  for (const Json& held : {Json{{"after", {1}}}, Json{{"at", 4e9}}})
    EXPECT_EQ(status_of("POST", "/v1/jobs", of_kinds(601, 401, held).dump()), 429);
  ok("fairfeed cancel --batch first");
  api("POST", "/v1/jobs", of_kinds(601, 401, {{"at", 4e9}}));
  expect_refused("fairfeed retry --batch first --cancelled", "1000 kinds");
  EXPECT_EQ(total()["queued"], 402);
}

TEST_P(Neighbours, AnUploadCountsTheKindsThatItHasAndNoOthers) {
  serve();
  for (const int from : {1, 601}) {
    api("POST", "/v1/jobs", of_kinds(from, 600, Json::object()));
    ok("fairfeed cancel --user ann");
  }
  api("POST", "/v1/jobs", of_kinds(5'000, 1, Json::object()));
  const Json upload = api("POST", "/v1/uploads")["upload"];
  const auto stage = [&](int from) {
    Json part = of_kinds(from, 600, Json::object());
    part["upload"] = upload;
    return status_of("POST", "/v1/jobs", part.dump());
  };
  EXPECT_EQ(stage(1), 200);
  EXPECT_EQ(stage(601), 429);
}

TEST_P(Neighbours, WhatIsOverAQuotaIsRefusedWholeAndCostsNoOtherUserAnUpload) {
  serve("-j 0 --max-queued 1000");
  add("ann", 1'000, {{"labels", {{"long", std::string(2'000, 'x')}}}});
  ok("fairfeed cancel --user ann");
  add("ann", 1);
  const Json upload = api("POST", "/v1/uploads")["upload"];
  api("POST", "/v1/jobs", {{"upload", upload}, {"jobs", {{{"payload", ""}, {"user", "bob"}}}}});
  EXPECT_EQ(status_of("POST", "/v1/retry", R"({"user": "ann", "cancelled": true})"), 429);
  EXPECT_THROW(add("ann", 1'000), QueueError);
  api("POST", fmt::format("/v1/uploads/{}/commit", upload.dump()));
  EXPECT_EQ(total()["queued"], 2);
}

TEST_P(Neighbours, MistypedResourcesBlockNoRealOne) {
  serve();
  for (int typo = 0; typo < 40; ++typo)
    lease({{"worker", std::to_string(typo)}, {"has", {{fmt::format("w{}", typo), 1}}}});
  for (int typo = 0; typo < 32; ++typo) add("ann", 1, {{"need", {{fmt::format("j{}", typo), 1}}}});
  expect_refused("fairfeed submit --need fpga=1 -- true", "32 names");
  ok("fairfeed cancel 1");
  add("ann", 1, {{"need", {{"fpga", 1}}}});
  EXPECT_EQ(lease({{"worker", "real"}, {"has", {{"fpga", 1}}}, {"wait", 30}}).size(), 1);
}

TEST_P(Neighbours, AKilledSubmitGivesUpItsUsersQuota) {
  serve("-j 0 --max-queued 1000");
  const Json upload = api("POST", "/v1/uploads")["upload"];
  api("POST", "/v1/jobs", {{"upload", upload}, {"jobs", std::vector<Json>(1'000, {{"payload", ""}})}});
  EXPECT_THAT(ok("fairfeed status"), HasSubstr("1,000 more jobs being uploaded"));
  write("jobs.csv", table("command", "true", 1'000));
  ok("fairfeed submit --file jobs.csv");
  EXPECT_EQ(total()["queued"], 1'000);
  EXPECT_EQ(status_of("POST", fmt::format("/v1/uploads/{}/commit", upload.dump()), "{}"), 404);
  expect_refused("fairfeed submit -- true", "the limit for one user");
}

TEST_P(Neighbours, ManyJobsThatEachComeAfterManyAreChangedWhole) {
  serve();
  add("ann", 200, {{"batch", "parents"}});
  std::vector<int> parents(200);
  std::iota(parents.begin(), parents.end(), 1);
  add("ann", 100, {{"after", parents}, {"batch", "children"}});
  EXPECT_THAT(ok("fairfeed why 300"), HasSubstr("job 5 (queued), and 195 more."));
  EXPECT_EQ(api("POST", "/v1/boost", {{"batch", "children"}})["changed"], 100);
  EXPECT_EQ(api("POST", "/v1/cancel", {{"user", "ann"}})["changed"], 300);
  EXPECT_EQ(total()["cancelled"], 300);
  EXPECT_EQ(api("POST", "/v1/retry", {{"user", "ann"}, {"cancelled", true}})["changed"], 300);
  ok("fairfeed cancel 200");
  EXPECT_TRUE(eventually([&] { return total()["failed"] == 100; }));
  ok("fairfeed retry 200 && fairfeed retry --batch children");
  spawn("fairfeed work -j 2 --exec true");
  EXPECT_EQ(ok("fairfeed wait --user ann"), "300 done, 0 failed, 0 cancelled");
}

TEST_P(Neighbours, ASubmitThatIsStoredInSlicesIsStoredWholeOrNotAtAll) {
  serve("-j 0 --max-queued 1100");
  add("ann", 1'000);
  std::vector<int> parents(1'000);
  std::iota(parents.begin(), parents.end(), 1);
  const auto children = [&](int count, int keys) {
    Json jobs;
    for (int job = 0; job < count; ++job)
      jobs.push_back(
          {{"payload", ""}, {"user", "ann"}, {"after", parents}, {"key", std::to_string(job % keys)}});
    return Json{{"jobs", jobs}}.dump();
  };
  EXPECT_EQ(status_of("POST", "/v1/jobs", children(101, 101)), 429);
  EXPECT_EQ(total()["queued"], 1'000);
  const Json reply = Json::parse(send("POST", "/v1/jobs", children(120, 100), ""));
  EXPECT_EQ(reply["added"], 100);
  EXPECT_EQ(reply["ids"].at(119), reply["ids"].at(19));
  EXPECT_EQ(total()["queued"], 1'100);
}

TEST_P(Neighbours, AJobFileMayListWhatAJobComesAfter) {
  write("jobs.jsonl", R"({"command": "true", "after": [1, 2]})");
  ok("fairfeed submit -- true && fairfeed submit -- true && fairfeed submit --file jobs.jsonl");
  EXPECT_THAT(ok("fairfeed why 3"), HasSubstr("job 1 (queued), job 2 (queued)."));
}

TEST_P(Neighbours, ALargeBodyIsReadAsASmallOneIs) {
  serve();
  const Json tricky{{"payload", R"(]}"[{\)" + std::string(1'000, 'x')}, {"labels", {{"a", "]"}}}};
  const std::string jobs = Json(std::vector(100, tricky)).dump();
  const std::string all_but_the_end = R"({"jobs":)" + jobs.substr(0, jobs.size() - 1);
  for (const char* end :
       {",[0]]}", ",7]}", R"(,{"payload":}]})", R"(,{"payload":""]})", "]", "]}}", "]}[[{}]]"})
    EXPECT_EQ(status_of("POST", "/v1/jobs", all_but_the_end + end), 400) << end;
  EXPECT_THAT(
      [&] { send("POST", "/v1/jobs", all_but_the_end + "]}x", ""); },
      testing::ThrowsMessage<QueueError>(HasSubstr(fmt::format("column {}", all_but_the_end.size() + 3))));
  EXPECT_EQ(total()["queued"], 0);
  EXPECT_EQ(status_of("POST", "/v1/jobs", all_but_the_end + "]}"), 200);
  EXPECT_EQ(job(100)["payload"], tricky["payload"]);
  EXPECT_EQ(status_of("POST", "/v1/retry?user=ann&request_id=a1", ""), 200);
}

class SmallDisk : public Team {
 protected:
  void SetUp() override {
    if (sh("unshare -rm mount -t tmpfs none tmp").code != 0)
      GTEST_SKIP() << "a small disk cannot be mounted here";
  }

  /// What the script prints, with a server whose queue is on a disk of 8 MB.
  std::string with_server(const std::string& flags, const std::string& script) {
    write("disk.sh", R"(mkdir disk && mount -t tmpfs -o size=8m none disk && export FAIRFEED_QUEUE=disk/q
      fairfeed serve )" + flags +
                         R"( 2>serve.log & trap "kill $!" EXIT
      until grep -q serving serve.log; do sleep 0.05; done
      )" + script);
    return ok("timeout 100 unshare -rm sh -e disk.sh");
  }
};

TEST_F(SmallDisk, LogsCannotFillIt) {
  EXPECT_EQ(with_server("-j 1", R"(
    for n in 1 2 3; do fairfeed submit --batch b -- head -c 9000000 /dev/zero >/dev/null; done
    fairfeed wait --batch b; fairfeed logs 2 | tail -1)"),
            "3 done, 0 failed, 0 cancelled\n[fairfeed: the log stops here, as its disk is nearly full]");
  EXPECT_THAT(read("serve.log"), Not(HasSubstr("cannot write")));
}

TEST_F(SmallDisk, OldLogsAreDeletedEvenWhenItIsFull) {
  with_server("-j 1 --keep 3s", R"(
    fairfeed submit -- head -c 2000000 /dev/zero; fairfeed wait 1
    cat /dev/zero > disk/filler || true
    until fairfeed submit --payload p; do sleep 0.1; done)");
  EXPECT_LE(std::stoi(sh("grep -c 'cannot write' serve.log").out), 1);
}

}  // namespace
}  // namespace fairfeed::test

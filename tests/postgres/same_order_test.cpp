// PostgreSQL's lines are read ahead and SQLite's are not, yet the same requests must get the same answers.
#include <random>

#include "api/frontend.h"
#include "application.h"
#include "store/queue.h"

namespace fairfeed::test {
namespace {

using namespace std::chrono_literals;

class Twins : public Application {
 protected:
  Json call(const std::string& path, const Json& body) {
    std::array<std::string, 2> replies;
    for (std::size_t side = 0; side < 2; ++side) {
      api::Frontend& service = services.at(side).value();
      service.accept({"POST", path, {}, body.dump(), service.local_caller("owner")},
                     [&](const api::Reply& reply) { replies.at(side) = reply.body; });
      service.turn(now);
    }
    EXPECT_EQ(replies[0], replies[1]) << path << ' ' << body;
    return Json::parse(replies[0]);
  }

  void restart() {
    first_token += 1'000'000;
    for (std::size_t side = 0; side < 2; ++side) {
      services.at(side).reset();
      services.at(side)
          .emplace(databases.at(side),
                   queue::Options{.owner = "owner",
                                  .serving = true,
                                  .backoff = {},
                                  .checkpoint_every = {},
                                  .first_token = first_token},
                   now)
          .turn(now);
    }
  }

  void add_some(const std::string& user, int step) {
    const Json job{{"payload", std::string(random() % 9 == 0 ? 500 : 1, 'p')},
                   {"user", user},
                   {"retries", 1},
                   {"batch", std::to_string(step)},
                   {"priority", random() % 9 == 0 ? random() % 3 : 0},
                   {"labels", {{"step", step}}}};
    submitted += call("/v1/jobs", {{"jobs", std::vector(random() % 200, job)}})["ids"].size();
  }

  void take_some(const char* report) {
    const Json jobs = call("/v1/lease", {{"max", 1 + random() % 25}})["jobs"];
    Json tokens;
    for (const Json& job : jobs) tokens.push_back(job["lease"]);
    if (!jobs.empty()) call(report, {{"leases", tokens}});
    leased += jobs.size();
  }

  std::minstd_rand random{3};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same each time
  std::size_t submitted = 1;
  std::size_t leased = 0;
  std::array<store::Database, 2> databases{store::open_scratch_queue(path()), store::open_queue(queue_name)};
  std::array<std::optional<api::Frontend>, 2> services;
  queue::Now now{core::Time{1h}, job::WallTime{400'000h}};
  std::uint64_t first_token = 0;
};

TEST_F(Twins, TheSameRequestsGetTheSameJobs) {
  restart();
  for (int step = 0; step < 2'500 && !HasFailure(); ++step) {
    const std::string user(1, static_cast<char>('a' + random() % 3));
    const auto action = random() % 100;
    if (action < 12) {
      add_some(user, step);
    } else if (action < 16) {
      call(action < 14 ? "/v1/cancel" : "/v1/boost",
           {{"ids", {submitted - random() % std::min<std::size_t>(submitted, 300)}}});
    } else if (action < 19) {
      call(action == 16 ? "/v1/pause" : "/v1/resume", {{"user", user}});
    } else if (action == 19) {
      restart();
    } else {
      take_some(action < 24 ? "/v1/fail" : "/v1/complete");
    }
  }
  EXPECT_GT(leased, 10'000);
}

// After a large lease, the next rows of the line have been asked for and have not yet joined its cache.
TEST_F(Twins, AChangeJustPastTheCacheIsNotMissed) {
  restart();
  const auto submit = [&](std::size_t count) {
    call("/v1/jobs", {{"jobs", std::vector(count, Json{{"payload", ""}})}});
  };
  for (int round = 0; round < 200 && !HasFailure(); ++round) {
    const Json jobs = call("/v1/lease", {{"max", 50 + random() % 100}})["jobs"];
    if (jobs.empty()) {
      submit(200 + random() % 400);
      continue;
    }
    leased += jobs.size();
    const std::size_t past = jobs.back()["id"].get<std::size_t>() + 1 + random() % 160;
    if (const auto change = random() % 6; change < 2) {
      call(change == 0 ? "/v1/cancel" : "/v1/boost", {{"ids", {past}}});
    } else {
      submit(1);
    }
    Json tokens;
    for (const Json& job : jobs) tokens.push_back(job["lease"]);
    call("/v1/complete", {{"leases", tokens}});
  }
  EXPECT_GT(leased, 10'000);
}

TEST_F(Twins, AVacuumFullLosesNoJob) {
  serve();
  add("ann", 200);
  EXPECT_EQ(next_users(10), "aaaaaaaaaa");
  postgres.sql("VACUUM FULL fairfeed.waiting");
  EXPECT_EQ(lease().at(0)["id"], 11);
  EXPECT_EQ(postgres.sql("SELECT min(job), count(*) FROM fairfeed.waiting"), "12|189");
}

}  // namespace
}  // namespace fairfeed::test

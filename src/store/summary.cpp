#include "store/summary.h"

#include <algorithm>
#include <unordered_map>

#include "store/encoding.h"

namespace fairfeed::store {
namespace {

using core::Duration;
using job::Verdict;

// Collects users in the order first seen. Tables are scanned in key order and grouped here, so that the
// database need not sort every job.
class Users {
 public:
  struct User {
    UserTally tally;
    std::int64_t started = 0;  // jobs
    std::int64_t ranked = 0;
    Duration last_end{};
  };

  User& operator[](std::string_view name) {
    if (latest_ >= users.size() || users[latest_].tally.user != name) {
      const auto [found, fresh] = index_.try_emplace(std::string{name}, users.size());
      if (fresh) users.emplace_back().tally.user = name;
      latest_ = found->second;
    }
    return users[latest_];
  }

  [[nodiscard]] std::vector<UserTally> tallies() const {
    std::vector<UserTally> all;
    for (const User& user : users) {
      UserTally& tally = all.emplace_back(user.tally);
      if (tally.left() == 0) tally.finish = user.last_end;
    }
    return all;
  }

  std::vector<User> users;

 private:
  std::unordered_map<std::string, std::size_t> index_;
  std::size_t latest_ = 0;
};

Users count(Database& database) {
  Users users;
  for (Statement jobs = database.scan(R"(SELECT "user" FROM job ORDER BY id)"); jobs.step();)
    ++users[jobs.text(0)].tally.jobs;

  const Duration origin{database.integer("SELECT min(at_us) FROM submission")};
  Statement attempts = database.scan(R"sql(
    SELECT (SELECT "user" FROM job WHERE id = attempt.job), max(verdict), CAST(sum(runtime_us) AS BIGINT),
           max(started_us + runtime_us)
    FROM attempt GROUP BY attempt.job)sql");
  while (attempts.step()) {
    Users::User& user = users[attempts.text(0)];
    if (attempts.as<Verdict>(1) == Verdict::done) ++user.tally.done;
    if (attempts.as<Verdict>(1) >= Verdict::failed) ++user.tally.failed;
    user.tally.worker_time += attempts.as<Duration>(2);
    if (attempts.is_null(3)) continue;
    ++user.started;
    user.last_end = std::max(user.last_end, attempts.as<Duration>(3) - origin);
  }
  return users;
}

}  // namespace

std::vector<UserTally> count_users(Database& database) { return count(database).tallies(); }

std::vector<UserTally> tally_users(Database& database) {
  Users users = count(database);
  Statement waits = database.scan(R"sql(
    SELECT min("user"), min(started_us - at_us) AS wait
    FROM attempt JOIN job ON job.id = attempt.job JOIN submission ON submission.id = job.submission
    WHERE started_us IS NOT NULL GROUP BY attempt.job ORDER BY wait)sql");
  while (waits.step()) {
    Users::User& user = users[waits.text(0)];
    const auto rank_of = [&](std::int64_t percent) { return (user.started * percent + 99) / 100; };
    ++user.ranked;
    if (user.ranked == rank_of(50)) user.tally.median_wait = std::max(waits.as<Duration>(1), {});
    if (user.ranked == rank_of(99)) user.tally.p99_wait = std::max(waits.as<Duration>(1), {});
  }
  return users.tallies();
}

void for_each_stream(Database& database,
                     const std::function<void(const std::vector<std::string>&, bool)>& visit) {
  Statement query =
      database.scan("SELECT keys, (SELECT 1 FROM live_stream WHERE live_stream.id = stream.id) FROM stream");
  while (query.step()) visit(decode_keys(query.text(0)), query.as<bool>(1));
}

void for_each_failure(Database& database, std::int64_t most,
                      const std::function<void(const Failure&)>& visit) {
  Statement query = database.scan(R"sql(
    SELECT coalesce(job.name, alias, CAST(job.id AS TEXT)), "user", command, file.name, line, number - CAST(ending = 5 AS INTEGER), ending, code,
           timeout_us, reason
    FROM attempt JOIN job ON job.id = attempt.job JOIN file ON file.id = job.file
    WHERE verdict >= $1 ORDER BY attempt.job LIMIT $2)sql");
  for (query.with(Verdict::failed, most); query.step();) {
    visit({query.text(0), query.text(1), query.text(2), query.text(3), query.integer(4), query.as<int>(5),
           query.as<job::Ending>(6), query.as<int>(7), query.as<Duration>(8), query.text(9)});
  }
}

}  // namespace fairfeed::store

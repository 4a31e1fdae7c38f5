// The catalog and the feed loop together, with no database, beside a plain model.
#include "boinc/feed/catalog.h"

#include <map>
#include <random>
#include <set>

#include <gmock/gmock.h>

#include "feeder/feeder.h"
#include "policy/read.h"

namespace fairfeed::test {
namespace {

class OneAtATime : public feeder::Outlet {
 public:
  std::vector<job::Outcome> collect() override { return std::exchange(reports, {}); }
  [[nodiscard]] std::size_t room() const override { return 1; }
  void hand_over(std::span<job::Launch> launches) override {
    for (const job::Launch& launch : launches) fed = boinc::id_of(launch.job);
  }

  std::vector<job::Outcome> reports;
  std::optional<boinc::Id> fed;
};

class Churn {
 public:
  explicit Churn(unsigned seed) : random_(seed) { router_.set_apps({{1, {"x"}}}); }

  void change_jobs() {
    const boinc::Id first = pick(400);
    const boinc::Id count = pick(10) == 0 ? pick(300) : 1;
    const boinc::Id kind = pick(4);
    const auto priority = static_cast<std::int32_t>(pick(4) - 2);
    for (boinc::Id id = first; id < first + count; ++id) {
      const boinc::Job job{.id = id,
                           .fate = kind == 0 ? boinc::Fate::dropped : boinc::Fate::unsent,
                           .priority = priority,
                           .workunit = id * 7 % 50,
                           .app = 1,
                           .batch = id % 5,
                           .user = (id + kind / 3) % 3};
      catalog_.update(job);
      unsent_.erase(id);
      if (kind != 0) unsent_[id] = job;
    }
  }

  void end_a_job() {
    if (out_.empty()) return;
    const boinc::Id id = out_.extract(std::next(out_.begin(), pick(std::ssize(out_)))).value();
    const bool sent = pick(2) == 0;
    if (pick(2) == 0) feeder_.vacate(job::JobId{id});
    outlet_.reports.push_back({job::JobId{id}, 1, sent ? job::Ending::exited : job::Ending::withdrawn});
    if (sent) unsent_.erase(id);
  }

  // The catalog hears of a job that was sent only at the commit, so nothing else changes before that.
  void expect_the_best_of_some_user() {
    outlet_.fed.reset();
    feeder_.turn({});
    const auto rank = [](const boinc::Job& job) { return std::tuple{-job.priority, job.workunit, job.id}; };
    ASSERT_TRUE(!outlet_.fed || (unsent_.contains(*outlet_.fed) && out_.insert(*outlet_.fed).second));
    for (const auto& [id, job] : unsent_) {
      if (out_.contains(id)) continue;
      ASSERT_TRUE(outlet_.fed) << id << " was left waiting";
      const boinc::Job& fed = unsent_.at(outlet_.fed.value_or(0));
      ASSERT_TRUE(job.user != fed.user || rank(fed) < rank(job)) << fed.id << " went before " << id;
    }
  }

  boinc::Id pick(boinc::Id count) {
    return static_cast<boinc::Id>(random_() % static_cast<std::uint64_t>(count));
  }

 private:
  std::mt19937 random_;
  boinc::Log log_{0};
  policy::Spec spec_ = policy::read_policy("fair", policy::built_in_text("fair").value_or(""));
  boinc::Router router_{spec_, {}, log_};
  boinc::Groups groups_{0};
  boinc::Catalog catalog_{router_, groups_};
  OneAtATime outlet_;
  feeder::Feeder feeder_{boinc::build_for_classes(spec_), catalog_, outlet_, {}};
  std::map<boinc::Id, boinc::Job> unsent_;
  std::set<boinc::Id> out_;
};

TEST(BoincCatalog, EachPickIsItsUsersBestJobHoweverJobsComeMoveAndGo) {
  for (unsigned seed = 1; seed <= 60; ++seed) {
    SCOPED_TRACE(seed);
    Churn churn{seed};
    for (int step = 0; step < 400 && !HasFailure(); ++step) {
      for (boinc::Id changes = churn.pick(3); changes > 0; --changes) churn.change_jobs();
      if (churn.pick(4) != 0) churn.end_a_job();
      churn.expect_the_best_of_some_user();
    }
  }
}

}  // namespace
}  // namespace fairfeed::test

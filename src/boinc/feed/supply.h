// The feeder's Source: the catalog, with each claim checked against the database.
#pragma once

#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "boinc/database/results.h"
#include "boinc/feed/catalog.h"
#include "boinc/log.h"
#include "feeder/source.h"

namespace fairfeed::boinc {

/// A job that was unsent a moment ago, with its workunit.
struct Fetched {
  const Job& job;
  Rows::Row row;
  const std::vector<std::string>& columns;
  feeder::StreamId stream;
  std::shared_ptr<const Route> route;
};

/// No failure of the database passes through the feeder: the claims are then not `fetched`, and `check`
/// throws.
class Supply : public feeder::Source {
 public:
  Supply(Catalog& catalog, Results& results, Log& log) : catalog_(catalog), results_(results), log_(log) {}

  /// Retires those that are cancelled, and brings the catalog up to date. Returns how many were news to it.
  std::size_t absorb(std::span<const Job> jobs);

  /// After a failure to retire, it does not try again until this is called.
  void resume_retiring() { may_retire_ = true; }

  /// One of the claims of the last commit, unless it has turned out to be sent, cancelled or gone.
  [[nodiscard]] std::optional<Fetched> fetched(Id job) const;

  /// Throws what a commit has caught since the last call.
  void check();

  /// Looks ahead in a few streams whose claims were dead. True if there is more to do.
  bool review();

  /// The job, once it is reported, stays out of its line until then.
  void rest(Id job, core::Time until) { to_rest_[job] = until; }

  /// Ends the rests that are over at that time. True if there were any.
  bool wake(core::Time now);

  std::vector<feeder::News> survey() override { return catalog_.survey(); }
  std::vector<feeder::News> news() override { return catalog_.news(); }
  std::vector<core::Standing> standings() override { return catalog_.standings(); }
  std::vector<job::Launch> commit(const feeder::Changes& changes) override;
  std::vector<feeder::Row> page(feeder::StreamId stream, feeder::Place from, std::size_t limit) override {
    return catalog_.page(stream, from, limit);
  }

 private:
  void retire(std::span<const Id> jobs);
  void fetch(std::span<const feeder::Row> claims);

  Catalog& catalog_;
  Results& results_;
  Log& log_;
  Work work_;
  std::map<Id, std::size_t> in_work_;
  std::exception_ptr failure_;
  bool may_retire_ = true;
  std::set<feeder::StreamId> suspects_;
  feeder::StreamId last_reviewed_{};
  std::map<Id, core::Time> to_rest_;
  std::multimap<core::Time, Id> resting_;
};

}  // namespace fairfeed::boinc

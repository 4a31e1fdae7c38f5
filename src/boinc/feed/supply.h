// The feeder's Source. It serves jobs from the Catalog, and checks each claimed job against the database.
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

/// A claimed job that the database has just shown to be unsent, with its workunit's row.
struct Fetched {
  const Job& job;
  Rows::Row row;
  const std::vector<std::string>& columns;
  StreamInfo stream;
};

/// Database errors never propagate through the feeder. If one occurs during `commit`, `fetched` returns
/// nothing for that commit's claims, and the next `check` throws the error.
class Supply : public feeder::Source {
 public:
  Supply(Catalog& catalog, Results& results, Log& log) : catalog_(catalog), results_(results), log_(log) {}

  /// Retires the cancelled jobs, and updates the catalog. Returns how many of the jobs changed the catalog.
  std::size_t absorb(std::span<const Job> jobs);

  /// Sets the saved histories, which `standings` adds to the catalog's.
  void recall(std::map<Path, core::Fading> histories) { histories_ = std::move(histories); }

  /// Lets `absorb` retire jobs again. It stops trying after an attempt fails.
  void resume_retiring() { may_retire_ = true; }

  /// Returns a job that the last commit claimed, or nothing if it proved to be sent, cancelled, deleted or
  /// of another class.
  [[nodiscard]] std::optional<Fetched> fetched(Id job) const;

  /// Rethrows the DatabaseError that `commit` has caught since the last call, if any.
  void check();

  /// Rechecks the first jobs of a few streams where a claimed job was obsolete. Returns true if more remain.
  bool review();

  /// Keeps the job out of its stream from when its outcome is committed until the time `until`.
  void rest(Id job, core::Time until) { to_rest_[job] = until; }

  /// Releases the jobs that `rest` held back until `now` or earlier. Returns true if there were any.
  bool wake(core::Time now);

  std::vector<feeder::News> survey() override { return catalog_.survey(); }
  std::vector<feeder::News> news() override { return catalog_.news(); }
  std::vector<core::Standing> standings() override;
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
  std::map<Path, core::Fading> histories_;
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

// Adapts a Store to feeder::Source. Its commit also commits the writes of the requests earlier in the turn.
#pragma once

#include <set>

#include "feeder/source.h"
#include "store/store.h"
#include "store/usages.h"

namespace fairfeed::store {

class Source final : public feeder::Source {
 public:
  struct Options {
    std::string basis;         ///< What the policy charges; see Usages.
    core::Duration backoff{};  ///< The wait after a job's first failure.
    /// The pages of a paused stream are empty.
    std::function<bool(const std::string& user, const Resources& need)> is_paused =
        [](const auto&, const auto&) { return false; };
    std::function<void(const feeder::News&)> on_news = [](const feeder::News&) {};
    std::function<bool(const std::vector<std::string>& keys)> may_borrow = [](const auto&) { return false; };
    /// Whether `commit` may return with the commit in flight. Nothing may then reach a worker until it ends.
    bool overlaps_commits = false;
  };
  Source(Store& store, Options options);

  std::vector<feeder::News> survey() override;
  std::vector<feeder::News> news() override;
  void expect(std::span<const PageWanted> pages) override { store_.lines->expect(pages); }
  std::vector<feeder::Row> page(StreamId stream, feeder::Place from, std::size_t limit) override;
  std::vector<core::Standing> standings() override { return usages_.read(); }
  std::vector<job::Launch> commit(const feeder::Changes& changes) override;

 private:
  void hear(const feeder::News& news);
  [[nodiscard]] job::Labels variables_about(JobIds ended) const;
  std::vector<job::Launch> launches_for(std::span<const feeder::Row> claims);

  Store& store_;
  Options options_;
  Usages usages_{store_.transaction.database(), options_.basis};
  std::set<StreamId> paused_;
  std::set<StreamId> borrowing_;
};

}  // namespace fairfeed::store

// A run's queue as the feeder's Source.
#pragma once

#include <cstdint>
#include <string>

#include "feeder/source.h"
#include "store/database.h"
#include "store/run/run_journal.h"
#include "store/usages.h"

namespace fairfeed::store {

/// A queue has one of these at a time, and it has the connection to itself until it is destroyed.
class QueueSource final : public feeder::Source {
 public:
  /// Returns the jobs that an earlier feeder left claimed to their lines. `basis` names what the policy
  /// charges; usage that was saved on another basis is not given back.
  QueueSource(Database& database, const std::string& basis);
  QueueSource(const QueueSource&) = delete;
  QueueSource& operator=(const QueueSource&) = delete;
  ~QueueSource() override { database_.roll_back(); }

  std::vector<feeder::News> survey() override;
  std::vector<feeder::News> news() override;
  std::vector<feeder::Row> page(feeder::StreamId stream, feeder::Place from, std::size_t limit) override;
  std::vector<core::Standing> standings() override;
  std::vector<feeder::Assignment> commit(const feeder::Changes& changes) override;

  /// The tables are up to date whenever no job is out, and after this. Call it between turns.
  void fold();

 private:
  void recover(const std::string& basis);
  void begin_reading();
  void rejoin(std::span<const feeder::Result> results);
  std::vector<feeder::Assignment> assignments_for(std::span<const feeder::Row> rows);

  Database& database_;
  Usages usages_;
  RunJournal journal_;
  std::int64_t out_ = 0;
  std::int64_t news_heard_ = 0;
  std::int64_t news_deleted_ = 0;
};

}  // namespace fairfeed::store

// A SQLite queue as the feeder's Source.
#pragma once

#include <cstdint>
#include <string>

#include "feeder/source.h"
#include "store/sqlite/database.h"

namespace fairfeed::store {

/// A queue has one of these at a time, and it has the connection to itself until it is destroyed.
class QueueSource final : public feeder::Source {
 public:
  /// Returns the jobs that an earlier feeder left claimed to their lines. `basis` names what the policy
  /// charges; usage that was saved on another basis is not given back.
  QueueSource(Database& database, std::string basis);
  QueueSource(const QueueSource&) = delete;
  QueueSource& operator=(const QueueSource&) = delete;
  ~QueueSource() override { database_.roll_back(); }

  std::vector<feeder::News> survey() override;
  std::vector<feeder::News> news() override;
  std::vector<feeder::Row> page(feeder::StreamId stream, feeder::Place from, std::size_t limit) override;
  std::vector<core::Standing> standings() override;
  std::vector<feeder::Assignment> commit(const feeder::Changes& changes) override;

 private:
  void recover();
  void begin_reading();
  void record(const feeder::Result& result);
  feeder::Assignment claim(const feeder::Row& row);

  Database& database_;
  std::string basis_;
  std::int64_t news_heard_ = 0;
  std::int64_t news_deleted_ = 0;

  Statement select_news_;
  Statement select_job_;
  Statement delete_waiting_;
  Statement insert_waiting_;
  Statement insert_claim_;
  Statement delete_claim_;
  Statement insert_attempt_;
  Statement insert_news_;
  Statement delete_news_;
};

}  // namespace fairfeed::store

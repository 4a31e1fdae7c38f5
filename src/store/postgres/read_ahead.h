// Reads the queued jobs of a PostgreSQL queue ahead of the feeder, and caches them.
//
// Looking up one row costs five times as much as reading the next row of a scan. So a stream that is being
// served is read well ahead, together with each job's work and each row's physical address. A cache
// that runs short is extended by a query that goes out with a commit, so that the feeder seldom waits for
// one.
#pragma once

#include <deque>
#include <unordered_map>

#include "store/lines.h"

namespace fairfeed::store::postgres {

class ReadAhead final : public Lines {
 public:
  using Lines::Lines;

  void hear(const feeder::News& news) override;
  void forget_stream(StreamId stream) override;
  void save() override;
  void forget() noexcept override;
  void expect(std::span<const PageWanted> pages) override;
  std::vector<feeder::Row> page(PageWanted wanted) override;
  void read_work(std::span<const feeder::Row> claims, const Visit& visit) override;
  void leave(std::span<const Position> positions) override;

 private:
  struct Known {
    feeder::Row row;
    std::string address;  // its ctid
    std::string job;      // its StoredWork, packed; empty if that is large
  };

  /// The cached part of one stream. It has every queued job from `from` up to the last of `rows`.
  struct Ahead {
    feeder::Place from;
    std::deque<Known> rows;
    bool reaches_the_end = false;
    bool is_short = false;  ///< It is in `short_`.
    bool is_asked = false;  ///< It is in `asked_`, and its line has not changed since.
  };

  std::optional<Known> take(const feeder::Row& row);
  void read_ahead(PageWanted wanted);
  void extend(StreamId stream, Ahead& ahead, Statement& rows, std::size_t limit);
  void collect();
  std::vector<std::vector<feeder::Row>> read(std::vector<PageWanted> wanted);
  void drop(StreamId stream);

  std::unordered_map<StreamId, feeder::Place> low_water_marks_;  // no job of the stream waits before its mark
  std::unordered_map<StreamId, std::pair<PageWanted, std::vector<feeder::Row>>> expected_;
  std::unordered_map<StreamId, Ahead> ahead_;
  std::size_t rows_ahead_ = 0;
  std::deque<StreamId> short_;   // the streams whose caches are running short, in the order in which they did
  std::vector<StreamId> asked_;  // those whose next rows come with the last commit
  std::size_t rows_taken_ = 0;   // by claims, less those that have been asked for in their place
  std::unordered_map<JobId, std::string> addresses_;  // of the rows that are being claimed
};

}  // namespace fairfeed::store::postgres

// Pages of lines from a database that is a round trip away, and that keeps dead rows.
#pragma once

#include <unordered_map>

#include "store/lines.h"

namespace fairfeed::store {

/// It must hear of every change to a line, but for the jobs that are claimed from its pages.
class FarLines {
 public:
  explicit FarLines(Database& database) : database_(database) {}

  void hear(const feeder::News& news);

  /// As feeder::Source's.
  void expect(std::span<const PageWanted> pages);
  std::vector<feeder::Row> page(PageWanted wanted);

  /// At a commit, whose claims may be of rows that were expected and not asked for.
  void drop_expected();

 private:
  struct Ahead {
    feeder::Place from;
    std::vector<feeder::Row> rows;
    bool reaches_the_end = false;
  };

  void fetch(std::span<const PageWanted> wanted);
  void drop(feeder::StreamId stream);

  Database& database_;
  std::unordered_map<feeder::StreamId, feeder::Place> floors_;  // no job waits before one
  std::unordered_map<feeder::StreamId, Ahead> ahead_;
  std::size_t rows_ahead_ = 0;
  std::vector<feeder::StreamId> expected_;
};

}  // namespace fairfeed::store

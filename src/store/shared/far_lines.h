// Lines in a database that is a round trip away, and that keeps dead rows.
//
// To reach one row there costs five times as much as to read on to the next. So a line that is being served
// is read well ahead, with its jobs and with where its rows lie.
#pragma once

#include <deque>
#include <unordered_map>

#include "store/lines.h"

namespace fairfeed::store {

/// It must hear of every change to a line that it does not make itself.
class FarLines {
 public:
  explicit FarLines(Database& database) : database_(database) {}

  void hear(const feeder::News& news);
  void forget(feeder::StreamId stream);

  /// As feeder::Source's.
  void expect(std::span<const PageWanted> pages);
  std::vector<feeder::Row> page(PageWanted wanted);

  /// Returns the row's job if that has been read. The row is out of its line after `end_turn`.
  std::optional<feeder::Assignment> claim(const feeder::Row& row);
  void end_turn();

 private:
  struct Known {
    feeder::Row row;
    std::string address;  // its ctid
    std::string job;      // packed; empty if that is large
  };

  /// Every row of its line from `from` to the last of these.
  struct Ahead {
    feeder::Place from;
    std::deque<Known> rows;
    bool reaches_the_end = false;
  };

  std::optional<Known> take(const feeder::Row& row);
  void read_ahead(PageWanted wanted);
  std::vector<std::vector<feeder::Row>> read(std::vector<PageWanted> wanted);
  void drop(feeder::StreamId stream);

  Database& database_;
  std::unordered_map<feeder::StreamId, feeder::Place> floors_;  // no job waits before one
  std::unordered_map<feeder::StreamId, std::pair<PageWanted, std::vector<feeder::Row>>> expected_;
  std::unordered_map<feeder::StreamId, Ahead> ahead_;
  std::size_t rows_ahead_ = 0;
  std::vector<feeder::Row> unknown_;  // claimed in this turn
};

}  // namespace fairfeed::store

// The table `waiting`, which holds the queued jobs. A line is the queued jobs of one stream, in order.
#pragma once

#include "feeder/source.h"
#include "store/record.h"
#include "store/transaction.h"

namespace fairfeed::store {

using feeder::PageWanted;

/// The columns of a job that its worker needs, as views into a row.
struct StoredWork {
  std::string_view name, user, command;
  core::Duration timeout{};
  int retries = 0;
  std::string_view details, labels, batch;
};

/// This class reads and writes the table directly. The subclass postgres::ReadAhead adds a cache.
class Lines : public Transaction::Participant {
 public:
  using Visit = std::function<void(std::size_t index, const StoredWork&)>;
  using Participant::Participant;

  /// Call `hear` for every change to a line except a claim, and `forget_stream` for every deleted stream.
  virtual void hear(const feeder::News& /*news*/) {}
  virtual void forget_stream(StreamId /*stream*/) {}
  void forget() noexcept override {}

  /// These implement the calls of the same names in feeder::Source.
  virtual void expect(std::span<const PageWanted> /*pages*/) {}
  virtual std::vector<feeder::Row> page(PageWanted wanted);
  /// Visits the work of each job that is about to be claimed, in no set order.
  virtual void read_work(std::span<const feeder::Row> claims, const Visit& visit);

  void join(const feeder::Row& row);
  virtual void leave(std::span<const Position> positions);
};

/// Reads the columns of op::read_page.
feeder::Row row_in(StreamId stream, const Statement& row);
/// Reads the columns of op::read_work, starting at the column `first`.
StoredWork work_in(const Statement& row, int first);
std::vector<std::vector<feeder::Row>> read_pages(Database& database, std::span<const PageWanted> wanted);

}  // namespace fairfeed::store

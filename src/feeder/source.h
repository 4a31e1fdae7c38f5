// Where jobs wait: the feeder's view of a database.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/overrides.h"
#include "feeder/job.h"

namespace fairfeed::feeder {

/// A notice that a stream has gained jobs that the feeder may not have seen, or has lost some.
struct News {
  StreamId stream{};
  std::vector<std::string> keys;  ///< as core::Subject has them
  std::optional<Place> first;     ///< the first place among the new jobs; absent in a survey
  std::size_t count = 0;
  std::vector<Place> gone;                ///< the old places of jobs that were cancelled or moved
  bool stale = false;                     ///< any of its jobs may have gone or moved
  std::shared_ptr<const Resources> need;  ///< what each of its jobs needs from a worker
};

struct PageWanted {
  StreamId stream{};
  Place from;
  std::size_t limit = 0;

  friend bool operator==(const PageWanted&, const PageWanted&) = default;
};

struct Changes {
  std::vector<Result> results;
  std::vector<Row> claims;           ///< each with its new attempt counted
  std::vector<std::string> holders;  ///< one for each claim, if the outlet names holders
  std::vector<core::Standing> standings;
};

/// All the reads between two calls of `commit` see one state of the database.
class Source {
 public:
  virtual ~Source() = default;

  /// Returns News for every stream that has a job waiting, oldest stream first.
  virtual std::vector<News> survey() = 0;

  /// Returns the changes to streams since the last call, including jobs that were queued again for a retry.
  virtual std::vector<News> news() = 0;

  /// Announces the pages that will be read next, so that a remote database can send them in one round trip.
  virtual void expect(std::span<const PageWanted> /*pages*/) {}

  /// Returns up to `limit` of the stream's jobs in order, starting at `from`. Some may already be claimed.
  virtual std::vector<Row> page(StreamId stream, Place from, std::size_t limit) = 0;

  virtual std::vector<core::Standing> standings() = 0;

  /// Stores all the changes durably, or throws and stores none. Returns a Launch for each claim. It may
  /// return before they are durable only if its owner holds the launches back until then, and replaces the
  /// feeder if the commit fails.
  virtual std::vector<Launch> commit(const Changes& changes) = 0;
};

}  // namespace fairfeed::feeder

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

/// A stream has jobs that the feeder may not have seen, or has lost some.
struct News {
  StreamId stream{};
  std::vector<std::string> keys;  ///< as core::Subject has them
  std::optional<Place> first;     ///< of the new jobs; absent from a survey
  std::size_t count = 0;
  std::vector<Place> gone;                ///< where jobs were that were cancelled, or have moved
  bool stale = false;                     ///< any of its jobs may have gone or moved
  std::shared_ptr<const Resources> need;  ///< of the worker that takes one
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
  std::vector<std::string> holders;  ///< of the claims, if the outlet names them
  std::vector<core::Standing> standings;
};

/// All the reads between two calls of `commit` see one state of the database.
class Source {
 public:
  virtual ~Source() = default;

  /// Every stream that has a job waiting, the one seen first first.
  virtual std::vector<News> survey() = 0;

  /// What has joined a line since the last call, including jobs whose verdict was `again`.
  virtual std::vector<News> news() = 0;

  /// These are about to be asked for, and a distant database can send them in one round trip.
  virtual void expect(std::span<const PageWanted> /*pages*/) {}

  /// Up to `limit` of the stream's jobs, in order, from `from` on. It may include jobs that are out.
  virtual std::vector<Row> page(StreamId stream, Place from, std::size_t limit) = 0;

  virtual std::vector<core::Standing> standings() = 0;

  /// Stores all the changes durably, or throws and stores none. Returns an launch for each claim.
  virtual std::vector<Launch> commit(const Changes& changes) = 0;
};

}  // namespace fairfeed::feeder

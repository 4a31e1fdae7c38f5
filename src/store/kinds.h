// Limits how many kinds of job one user may have queued or held. Each kind is a stream, and each stream costs
// the feeder memory.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "store/tables.h"

namespace fairfeed::store {

class Kinds {
 public:
  /// A user's streams that have a handler are counted apart, against a higher limit.
  using Counted = std::pair<std::string, bool>;
  using ByUser = std::map<Counted, std::set<StreamId>>;

  explicit Kinds(Tables& tables) : tables_(tables) {}

  /// Returns the streams that each user has among these jobs, which must already have their streams.
  static ByUser of(std::span<const JobRecord> jobs);

  /// Counts streams that are about to get queued or held jobs against their users' limits. Returns the
  /// streams that do not fit, each with its user, and does not count those.
  std::map<StreamId, std::string> count_in(const ByUser& wanted);

 private:
  Tables& tables_;
  std::map<Counted, std::size_t> at_most_;  // an upper bound per user, to avoid most queries
};

/// Returns the message for a job that is refused because its user has too many kinds.
std::string too_many_kinds(const std::string& user);

}  // namespace fairfeed::store

// The limit on the kinds of job that one user has waiting or held. Each kind is a stream, and costs the
// feeder memory.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <unordered_map>

#include "store/tables.h"

namespace fairfeed::store {

class Kinds {
 public:
  using ByUser = std::map<std::string, std::set<StreamId>>;

  explicit Kinds(Tables& tables) : tables_(tables) {}

  /// The jobs have been given their streams.
  static ByUser of(std::span<const JobRecord> jobs);

  /// For streams that are about to have jobs waiting or held. Returns those that would be over their user's
  /// limit, each with that user, and counts the others.
  std::map<StreamId, std::string> count_in(const ByUser& wanted);

 private:
  Tables& tables_;
  std::unordered_map<std::string, std::size_t> at_most_;  // so that the streams are seldom counted
};

/// Why such a job is refused, and what to do.
std::string too_many_kinds(const std::string& user);

}  // namespace fairfeed::store

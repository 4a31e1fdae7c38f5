// The limit on the kinds of job that one user has waiting or held. Each kind is a stream, and costs the
// feeder memory.
#pragma once

#include <set>
#include <span>
#include <string>
#include <unordered_map>

#include "store/shared/writer.h"

namespace fairfeed::store {

class Kinds {
 public:
  explicit Kinds(Writer& writer) : write_(writer) {}

  /// For jobs that have been given their streams, and are about to wait or be held. Returns the streams that
  /// would be over their user's limit, and counts the others.
  std::set<StreamId> count_in(std::span<const JobRecord> jobs);

  /// Of the users for whom streams have just been made, one who would be over the limit if all the streams
  /// that are newer than those in use were in use too. That is what an upload is about to do.
  [[nodiscard]] std::optional<std::string> user_with_too_many_staged() const;

 private:
  Writer& write_;
  std::unordered_map<std::string, std::size_t> at_most_;  // so that the streams are seldom counted
};

/// Why such a job is refused, and what to do.
std::string too_many_kinds(const std::string& user);

}  // namespace fairfeed::store

// The table `environment`, which has each distinct environment once, for as long as any job has it.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "store/record.h"
#include "store/transaction.h"

namespace fairfeed::store {

class Environments {
 public:
  explicit Environments(Transaction& transaction) : transaction_(transaction) {}

  /// Returns the id for an environment's JSON, which is a hash of it and its submitter, and is positive.
  static std::int64_t id_of(const std::string& submitter, const std::string& json);

  /// Counts more jobs that have the environment, and stores it if they are the first.
  void add(std::int64_t id, const std::string& json, std::int64_t jobs);
  /// Call this when jobs are deleted. It deletes the environments that only they had.
  void release(std::span<const JobRecord> jobs);

  /// Returns null if there is none, as after a salvage.
  std::shared_ptr<const job::Environment> find(std::int64_t id);

 private:
  Transaction& transaction_;
  std::unordered_map<std::int64_t, std::shared_ptr<const job::Environment>> recent_;
};

}  // namespace fairfeed::store

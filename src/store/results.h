// The table `result`, which holds what jobs returned. Unlike a log, a result is as durable as its job's
// state.
#pragma once

#include "store/logs.h"

namespace fairfeed::store {

/// A result is usually one row, which is written with the attempt's outcome. A large one is sent ahead in
/// parts. It is read like a log, since a job that logged nothing shows its result in place of one.
class Results final : public Logs {
 public:
  explicit Results(Transaction& transaction) : transaction_(transaction) {}

  /// Returns the size of the attempt's result, or nothing if it has none.
  [[nodiscard]] std::optional<std::int64_t> size_of(LogId attempt) const;

  [[nodiscard]] os::LogExtent extent(LogId attempt) const override;
  [[nodiscard]] os::LogPart read(LogId attempt, std::int64_t offset, std::size_t most) const override;
  /// Nothing is ever dropped, so the caller must keep to the limit.
  void append(LogId attempt, std::int64_t offset, std::string_view bytes, std::int64_t /*limit*/) override;
  void remove(JobId job, int /*attempts*/) override;

 private:
  Transaction& transaction_;
};

}  // namespace fairfeed::store

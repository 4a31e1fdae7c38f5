#include "store/results.h"

#include "store/operations.h"

namespace fairfeed::store {

std::optional<std::int64_t> Results::size_of(LogId attempt) const {
  return transaction_
      .read(
          "SELECT start + length(bytes) FROM result WHERE job = $1 AND attempt = $2 ORDER BY start DESC "
          "LIMIT 1")
      .with(attempt.job, attempt.attempt)
      .number();
}

os::LogExtent Results::extent(LogId attempt) const {
  const std::int64_t size = size_of(attempt).value_or(0);
  return {.head = size, .tail_from = size, .size = size};
}

os::LogPart Results::read(LogId attempt, std::int64_t offset, std::size_t most) const {
  os::LogPart part{offset};
  transaction_
      .read(
          "SELECT start, bytes FROM result WHERE job = $1 AND attempt = $2 AND start <= $3 ORDER BY start "
          "DESC LIMIT 1")
      .with(attempt.job, attempt.attempt, offset)
      .first([&](const Statement& row) {
        const std::string_view bytes = row.text(1);
        part.bytes =
            bytes.substr(std::min(static_cast<std::size_t>(offset - row.integer(0)), bytes.size()), most);
      });
  return part;
}

void Results::append(LogId attempt, std::int64_t offset, std::string_view bytes, std::int64_t /*limit*/) {
  transaction_.write(op::insert_result).post(attempt.job, attempt.attempt, offset, Blob{bytes});
}

void Results::remove(JobId job, int /*attempts*/) { transaction_.write(op::delete_results).post(job); }

}  // namespace fairfeed::store

// Where a shared queue keeps what its jobs print.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include "store/record.h"
#include "store/transaction.h"

namespace fairfeed::store {

struct LogId {
  JobId job{};
  int attempt = 0;
};

class Logs {
 public:
  virtual ~Logs() = default;

  [[nodiscard]] virtual std::int64_t size(LogId log) const = 0;

  /// Appends to a log. `at` must be the log's current size.
  virtual void append(LogId log, std::int64_t at, std::string_view bytes) = 0;

  /// Returns up to `most` bytes from `offset`. The result is empty only at the end of the log.
  [[nodiscard]] virtual std::string read(LogId log, std::int64_t offset, std::size_t most) const = 0;
  virtual void remove(JobId job, int attempts) = 0;
};

/// Keeps a file for each attempt that prints anything. A worker on the queue's machine writes it directly.
class FileLogs final : public Logs {
 public:
  explicit FileLogs(const std::filesystem::path& queue) : folder_(queue / "logs") {}

  [[nodiscard]] std::filesystem::path path_of(LogId log) const;
  void for_each(const std::function<void(LogId)>& visit, JobId after = {}) const;

  [[nodiscard]] std::int64_t size(LogId log) const override;
  void append(LogId log, std::int64_t at, std::string_view bytes) override;
  [[nodiscard]] std::string read(LogId log, std::int64_t offset, std::size_t most) const override;
  void remove(JobId job, int attempts) override;

 private:
  std::filesystem::path folder_;
};

/// Keeps logs in the table `log`, where every server can read them.
class TableLogs final : public Logs {
 public:
  explicit TableLogs(Transaction& transaction) : transaction_(transaction) {}

  [[nodiscard]] std::int64_t size(LogId log) const override;
  void append(LogId log, std::int64_t at, std::string_view bytes) override;
  [[nodiscard]] std::string read(LogId log, std::int64_t offset, std::size_t most) const override;
  void remove(JobId job, int attempts) override;

 private:
  Transaction& transaction_;
};

}  // namespace fairfeed::store

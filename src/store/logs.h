// Where a shared queue keeps what its jobs print.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include "os/log_file.h"
#include "store/record.h"
#include "store/transaction.h"

namespace fairfeed::store {

struct LogId {
  JobId job{};
  int attempt = 0;
};

/// A log that is past its limit keeps its start and its end. os/log_file.h describes the calls.
class Logs {
 public:
  virtual ~Logs() = default;

  [[nodiscard]] virtual os::LogExtent extent(LogId log) const = 0;
  [[nodiscard]] virtual os::LogPart read(LogId log, std::int64_t offset, std::size_t most) const = 0;
  virtual void append(LogId log, std::int64_t offset, std::string_view bytes, std::int64_t limit) = 0;
  virtual void remove(JobId job, int attempts) = 0;

  /// Returns the offset at which the log's last `lines` lines start, or else the start of its kept end.
  [[nodiscard]] std::int64_t start_of_last(LogId log, std::int64_t lines) const;

  /// Reads the log as one text, in which a notice stands for what was dropped. `offset` counts in that text.
  [[nodiscard]] std::string read_abridged(LogId log, std::int64_t offset, std::size_t most) const;
};

/// Returns the line that stands for the middle of a long log.
std::string notice_of_dropped(std::int64_t bytes);

/// Keeps a file for each attempt that prints anything. A worker on the queue's machine writes it directly.
class FileLogs final : public Logs {
 public:
  explicit FileLogs(const std::filesystem::path& queue) : folder_(queue / "logs") {}

  [[nodiscard]] std::filesystem::path path_of(LogId log) const;
  void for_each(const std::function<void(LogId)>& visit, JobId after = {}) const;

  [[nodiscard]] os::LogExtent extent(LogId log) const override;
  [[nodiscard]] os::LogPart read(LogId log, std::int64_t offset, std::size_t most) const override;
  void append(LogId log, std::int64_t offset, std::string_view bytes, std::int64_t limit) override;
  void remove(JobId job, int attempts) override;

 private:
  std::filesystem::path folder_;
};

/// Keeps logs in the table `log`, where every server can read them. The rows of a log's end have its attempt
/// negated.
class TableLogs final : public Logs {
 public:
  explicit TableLogs(Transaction& transaction) : transaction_(transaction) {}

  [[nodiscard]] os::LogExtent extent(LogId log) const override;
  [[nodiscard]] os::LogPart read(LogId log, std::int64_t offset, std::size_t most) const override;
  void append(LogId log, std::int64_t offset, std::string_view bytes, std::int64_t limit) override;
  void remove(JobId job, int attempts) override;

 private:
  Transaction& transaction_;
};

}  // namespace fairfeed::store

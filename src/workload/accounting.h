// Reads a batch system's accounting records as a trace. Each format gives its rows in the columns of Slurm's
// `sacct`, so one reader decides what counts as a job.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "workload/trace_builder.h"

namespace fairfeed::workload {

inline constexpr std::string_view sacct_command =
    "sacct -aXDP -S 2027-01-01 -o JobID,User,Account,Submit,Start,End,Elapsed,Timelimit,AllocTRES";

class AccountingRows {
 public:
  virtual ~AccountingRows() = default;

  /// Returns the columns' names, after text::folded.
  [[nodiscard]] virtual const std::vector<std::string>& names() const = 0;

  /// Reads the next row, or returns false at the end. Malformed rows are reported and skipped.
  virtual bool next() = 0;

  [[nodiscard]] virtual Location where() const = 0;

  /// Returns the current row's cells, one for each column. They are valid until the next call of `next`.
  [[nodiscard]] virtual const std::vector<std::string_view>& cells() const = 0;
};

/// The rows of a log that has no header, whose reader fills in a `Run` for each.
class ConvertedRows : public AccountingRows {
 public:
  /// Times are in seconds since 1970, and durations in seconds. What is unknown is empty.
  struct Run {
    Location where;
    std::string id{}, cluster{}, user{}, group{}, account{}, queue{}, qos{}, name{};
    std::string submit{}, start{}, end{}, elapsed{}, limit{};
    std::string resources{};  ///< like "cpu=4,mem=8G,gres/gpu=1"
  };

  [[nodiscard]] const std::vector<std::string>& names() const final;
  bool next() final;
  [[nodiscard]] Location where() const final { return run_.where; }
  [[nodiscard]] const std::vector<std::string_view>& cells() const final { return cells_; }

 private:
  virtual bool read(Run& run) = 0;

  Run run_;
  std::vector<std::string_view> cells_;
};

/// The rows of such a log that has a record on each line.
class ConvertedLines : public ConvertedRows {
 public:
  ConvertedLines(Lines& lines, TraceBuilder& builder, Problems& problems)
      : lines_(lines), builder_(builder), problems_(problems) {}

 protected:
  void skip_as_a_step(const Run& run) { builder_.skip(Skip::job_step, run.where); }

 private:
  /// Returns whether the line is a run. Throws std::invalid_argument if it is malformed.
  virtual bool convert(std::string_view line, Run& run) = 0;
  bool read(Run& run) final;

  Lines& lines_;
  TraceBuilder& builder_;
  Problems& problems_;
};

/// Returns a cell without the spaces and quotes around it, or "" if a data frame wrote it as missing.
std::string_view accounting_value(std::string_view cell);

void read_accounting(AccountingRows& rows, Lines& lines, const TraceFile& file, TraceBuilder& builder,
                     Problems& problems);

}  // namespace fairfeed::workload

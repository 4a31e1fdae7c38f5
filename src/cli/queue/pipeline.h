// Puts the rows of a job file in an order in which each follows the rows that it comes after.
#pragma once

#include <functional>
#include <unordered_map>

#include "cli/queue/print.h"

namespace fairfeed::cli {

/// A row may name another by its `id`, wherever that is in the file. A number that is no row's id is that of
/// a job in the queue. Rows are passed on as they come, except that one which names a later row waits for the
/// end.
class Pipeline {
 public:
  struct Row {
    Json job;
    std::string id;
    std::string after;  ///< The values of the two columns.
    std::string after_any;
    std::int64_t line = 0;
    std::size_t number = 0;  ///< Its place in the file, from 0.
  };

  /// `pass_on` gets each row once its job has `after` and `after_any` as client::Upload takes them.
  Pipeline(std::string file, std::function<void(const Row&)> pass_on)
      : file_(std::move(file)), pass_on_(std::move(pass_on)) {}

  // These throw text::InputError for an id that is unknown or ambiguous, and for a cycle.
  void add(Row row);
  void finish();

 private:
  struct Named {
    std::optional<std::int64_t> passed_as;  // how many rows were passed on before it
    std::size_t waiting_at = 0;
    bool is_repeated = false;
  };

  [[nodiscard]] Words names_in(const std::string& value) const;
  [[nodiscard]] Words names_awaited_by(const Row& row) const;
  void pass_on(Row& row);
  [[noreturn]] void refuse(const Row& row, const std::string& cause) const;

  std::string file_;
  std::function<void(const Row&)> pass_on_;
  std::unordered_map<std::string, Named> named_;
  std::vector<Row> waiting_;
  std::int64_t passed_ = 0;
};

}  // namespace fairfeed::cli

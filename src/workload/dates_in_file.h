// Reads the dates of one file, which may have their year, their month or their day first.
#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "workload/lines.h"

namespace fairfeed::workload {

class DatesInFile {
 public:
  /// It looks ahead in `lines` if a date such as 1/2/2027 does not show which number is its day.
  explicit DatesInFile(Lines& lines) : lines_(lines) {}

  static bool is_date(std::string_view value);

  /// A spreadsheet keeps a date as the days since 1900, and shows those if the cell's format is lost.
  static constexpr double day_of_1970 = 25'569;
  static bool may_count_days(double number) { return number >= 30'000 && number <= 60'000; }  // 1982 to 2064

  /// Returns the time since 1970. Throws std::invalid_argument with a phrase.
  std::chrono::duration<double> parse(std::string_view value);

 private:
  std::optional<bool> look_ahead();

  Lines& lines_;
  std::optional<bool> is_day_first_;
  bool has_looked_ = false;
};

}  // namespace fairfeed::workload

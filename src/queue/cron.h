// The times that a cron expression names, in a time zone.
#pragma once

#include <bitset>
#include <optional>
#include <string>

#include "queue/terms.h"

namespace fairfeed::queue {

class Cron {
 public:
  /// Parses the five fields of crontab(5), or a word such as @daily. Throws a Refusal if the expression or
  /// the zone is wrong.
  Cron(const std::string& expression, std::string zone);

  /// Returns the first of its times after `time`, or nothing if there is none, as for the 30th of February.
  ///
  /// A time that the clocks skip comes when they do, and one that they repeat comes the first time only. An
  /// expression for every hour just follows the clocks.
  [[nodiscard]] std::optional<WallTime> next_after(WallTime time) const;

 private:
  using Values = std::bitset<60>;

  std::string zone_;
  Values minutes_;
  Values hours_;
  Values days_;
  Values months_;
  Values weekdays_;
  bool takes_either_day_ = false;  // a day may match its number or its weekday, as both fields are restricted
};

}  // namespace fairfeed::queue

#include "workload/problems.h"

#include <fmt/core.h>

#include "core/limits.h"
#include "text/display.h"
#include "text/input_error.h"

namespace fairfeed::workload {

void Problems::add(Location where, std::string_view cause) {
  append(where, cause);
  if (count_ == limits::max_errors_shown) {
    throw text::InputError(fmt::format("{}\nstopped looking after {} problems", report_, count_));
  }
}

void Problems::stop(Location where, std::string_view cause) {
  append(where, cause);
  throw text::InputError(report_);
}

void Problems::throw_if_any() const {
  if (count_ > 0) throw text::InputError(report_);
}

void Problems::append(Location where, std::string_view cause) {
  if (count_++ > 0) report_ += '\n';
  report_ += fmt::format("{}:{}: {}", text::printable(where.file), where.line, cause);
}

}  // namespace fairfeed::workload

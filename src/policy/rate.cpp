#include "policy/rate.h"

#include <cctype>
#include <stdexcept>

#include "text/numbers.h"
#include "text/utf8.h"

namespace fairfeed::policy {

Rate parse_rate(std::string_view written, std::string& unit) {
  const std::size_t slash = written.find('/');
  if (slash == std::string::npos) throw std::invalid_argument("has no period");
  std::string count{text::trimmed(written.substr(0, slash))};
  if (const std::size_t space = count.rfind(' ');
      space != std::string::npos && std::isalpha(static_cast<unsigned char>(count[space + 1])) != 0) {
    unit = text::folded(count.substr(space + 1));
    count.resize(space);
  }
  const std::string period{text::trimmed(written.substr(slash + 1))};
  const bool has_a_number = period.empty() || period.find_first_of("0123456789") != std::string::npos;
  return {.count = text::parse_number(count),
          .per = text::parse_duration(has_a_number ? period : "1" + period),
          .counts_cost = !unit.empty() && unit != "jobs"};
}

}  // namespace fairfeed::policy

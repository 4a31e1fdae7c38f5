#include "text/input_error.h"

#include <fmt/format.h>

#include "text/display.h"

namespace fairfeed::text {

void refuse_flag(std::string_view flag, std::string_view value, std::string_view cause) {
  throw InputError(fmt::format("fairfeed: {} {}: {}", flag, clipped(without_password(value), 60), cause));
}

}  // namespace fairfeed::text

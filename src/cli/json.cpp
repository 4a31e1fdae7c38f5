#include "cli/json.h"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "os/descriptor.h"

namespace fairfeed::cli {

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
}

void BufferedOutput::write(std::string_view text) {
  pending_ += text;
  if (pending_.size() > 65'536) flush();
}

void BufferedOutput::flush() {
  os::write_all(STDOUT_FILENO, pending_);
  pending_.clear();
}

}  // namespace fairfeed::cli

#include "text/json.h"

#include <nlohmann/json.hpp>

namespace fairfeed::text {

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
}

}  // namespace fairfeed::text

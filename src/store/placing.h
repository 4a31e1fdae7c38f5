// What a policy makes of a job.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/units.h"

namespace fairfeed::store {

struct Placing {
  std::vector<std::string> keys;  ///< of its stream
  std::int64_t sort = 0;
  core::Cost cost;
  core::Duration estimate{};
};

}  // namespace fairfeed::store

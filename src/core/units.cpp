#include "core/units.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "core/limits.h"

namespace fairfeed::core {

bool is_share(double value) { return value >= limits::min_share && value <= limits::max_share; }
bool is_cost(double value) { return value >= 0 && value <= limits::max_cost; }

Share::Share(double value) {
  if (!is_share(value)) {
    throw std::invalid_argument("a share must be a number from 0.000001 to 1000000000");
  }
  millionths_ = std::llround(value * million);
}

Cost::Cost(double value) {
  if (!is_cost(value)) {
    throw std::invalid_argument("a cost must be a number from 0 to 1000000000000");
  }
  millionths_ = std::max<std::int64_t>(std::llround(value * million), 1);
}

}  // namespace fairfeed::core

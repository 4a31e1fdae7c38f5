#include "core/units.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "core/limits.h"

namespace fairfeed::core {

Share::Share(double value) {
  if (std::isnan(value) || value < limits::min_share || value > limits::max_share) {
    throw std::invalid_argument("a share must be a number from 0.000001 to 1000000000");
  }
  millionths_ = std::llround(value * million);
}

Cost::Cost(double value) {
  if (std::isnan(value) || value < 0 || value > limits::max_cost) {
    throw std::invalid_argument("a cost must be a number from 0 to 1000000000000");
  }
  millionths_ = std::max<std::int64_t>(std::llround(value * million), 1);
}

}  // namespace fairfeed::core

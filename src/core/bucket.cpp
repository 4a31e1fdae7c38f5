#include "core/bucket.h"

#include <cmath>
#include <stdexcept>

#include "core/limits.h"

namespace fairfeed::core {

Bucket::Bucket(const Rate& rate) {
  const double interval = rate.per.count() / rate.count;
  const double burst =
      rate.burst == 0 ? std::max(std::floor(rate.count), 1.0) : static_cast<double>(rate.burst);
  const bool in_range = rate.count > 0 && burst >= 1 && interval >= 1 / limits::max_rate_per_second &&
                        interval * burst <= std::chrono::duration<double>{limits::max_refill}.count();
  if (!in_range) {
    throw std::invalid_argument(
        "a rate must be above zero and at most a billion a second, and refill its burst within ten years");
  }
  interval_ = static_cast<Int128>(std::round(interval * 1e12));
  depth_ = interval_ * static_cast<Int128>(burst);
}

}  // namespace fairfeed::core

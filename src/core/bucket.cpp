#include "core/bucket.h"

#include <cassert>
#include <cmath>
#include <stdexcept>

#include "core/limits.h"

namespace fairfeed::core {

Bucket::Bucket(const Rate& rate) : counts_cost_(rate.counts_cost) {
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

// A debt is capped at what a hundred years would pay, so that its end is still a Time.
void Bucket::correct(Time now, Cost more) {
  assert(counts_cost_);
  const Int128 longest = Int128{Duration{limits::max_estimate}.count()} * million;
  const Int128 most_tokens = longest * million / interval_;
  const Int128 time = std::clamp<Int128>(more.millionths(), -most_tokens, most_tokens) * interval_ / million;
  full_at_ = std::min(std::max(full_at_, picoseconds_of(now)) + time, picoseconds_of(now) + longest);
}

void Bucket::take_over_from(std::span<const Bucket> old, Time now) {
  const Bucket* emptiest = nullptr;
  for (const Bucket& bucket : old) {
    if (bucket.counts_cost_ == counts_cost_ &&
        (emptiest == nullptr || emptiest->token_at() < bucket.token_at()))
      emptiest = &bucket;
  }
  if (emptiest == nullptr) return;
  if (!counts_cost_) {
    full_at_ = std::min(emptiest->full_at_, picoseconds_of(now) + depth_);
    return;
  }
  const auto tokens_in = [](Int128 time, Int128 interval) {
    return static_cast<double>(time) / static_cast<double>(interval);
  };
  const double missing =
      tokens_in(std::max<Int128>(emptiest->full_at_ - picoseconds_of(now), 0), emptiest->interval_);
  const double debt = std::max(missing - tokens_in(emptiest->depth_, emptiest->interval_), 0.0);
  full_at_ = picoseconds_of(now);
  const double tokens = std::min(missing, tokens_in(depth_, interval_) + debt);
  if (tokens > 0) correct(now, Cost{std::min(tokens, limits::max_cost)});
}

}  // namespace fairfeed::core

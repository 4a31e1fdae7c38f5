#include "store/backoff.h"

#include <cmath>

#include "core/hashed_set.h"

namespace fairfeed::store {

// The jitter comes from a hash, so that the same history always gives the same times.
core::Duration pause_after(const feeder::Result& result, const job::Backoff& own, core::Duration usual) {
  const job::Outcome& outcome = result.outcome;
  if (outcome.retry_after) return *outcome.retry_after;
  if (!job::is_its_own(outcome.ending)) return {};
  core::Duration pause = own.first.value_or(usual);
  const core::Duration longest = own.longest.value_or(std::max<core::Duration>(limits::max_backoff, pause));
  for (int failure = 1; failure < result.row.tries.failures && pause < longest; ++failure) pause *= 2;

  const std::uint64_t hash = core::mix(core::mix(1, static_cast<std::uint64_t>(outcome.job)),
                                       static_cast<std::uint64_t>(outcome.attempt));
  const double jitter =
      own.jitter.value_or(own.first ? limits::usual_jitter : 0) * std::ldexp(static_cast<double>(hash), -64);
  return std::chrono::round<core::Duration>(std::min(pause, longest) * (1 + jitter));
}

}  // namespace fairfeed::store

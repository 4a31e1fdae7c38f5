#include "feeder/job.h"

#include "core/limits.h"

namespace fairfeed::feeder {

// Only a job's own failure uses up a retry. Losing its worker is seldom the job's fault, so that has a
// separate, fixed allowance. Being stopped by an operator or by the scheduler costs nothing.
Result judge(const Row& claimed, int retries, const Outcome& outcome) {
  Result result{claimed, outcome, Verdict::again};
  Tries& tries = result.row.tries;
  if (outcome.ending == Ending::withdrawn) {
    --tries.attempts;
  } else if (outcome.ending == Ending::lost) {
    if (++tries.losses >= limits::max_lost_workers) result.verdict = Verdict::failed;
  } else if (outcome.is_success()) {
    result.verdict = Verdict::done;
  } else if (outcome.ending != Ending::interrupted && outcome.ending != Ending::preempted) {
    if (++tries.failures > retries || outcome.is_final) result.verdict = Verdict::failed;
  }
  return result;
}

}  // namespace fairfeed::feeder

#include "feeder/job.h"

#include "core/limits.h"

namespace fairfeed::feeder {

// Only a job's own failure uses up a retry. Losing its worker is seldom the job's fault, so that has a
// separate, fixed allowance. Being stopped by an operator costs nothing.
Result judge(const Row& claimed, int retries, const Outcome& report) {
  Result result{claimed, report, Verdict::again};
  Tries& tries = result.row.tries;
  if (report.ending == Ending::withdrawn) {
    --tries.attempts;
  } else if (report.ending == Ending::lost) {
    if (++tries.losses >= limits::max_lost_workers) result.verdict = Verdict::failed;
  } else if (report.is_success()) {
    result.verdict = Verdict::done;
  } else if (report.ending != Ending::interrupted) {
    if (++tries.failures > retries || report.is_final) result.verdict = Verdict::failed;
  }
  return result;
}

}  // namespace fairfeed::feeder

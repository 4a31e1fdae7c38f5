#include "queue/handler_figures.h"

#include <algorithm>

namespace fairfeed::queue {

void Histogram::add(core::Duration time) {
  const double seconds = std::max(job::seconds(time), 0.0);
  ++counts.at(static_cast<std::size_t>(std::ranges::lower_bound(bounds, seconds) - bounds.begin()));
  sum += seconds;
}

void HandlerFigures::count(std::string_view handler, const feeder::Result& result) {
  const job::Outcome& outcome = result.outcome;
  if (handler.empty() || !outcome.started) return;
  auto found = all_.find(handler);
  if (found == all_.end())
    found = all_.try_emplace(std::string{all_.size() < limits::max_handlers_in_metrics ? handler : "(other)"})
                .first;
  Figures& figures = found->second;
  figures.run.add(outcome.runtime);
  if (const job::WallTime since = result.row.likeness.since;
      result.row.tries.attempts == 1 && since != job::WallTime{})
    figures.wait.add(*outcome.started - since);
  if (!outcome.is_success() && (job::is_its_own(outcome.ending) || outcome.ending == job::Ending::lost))
    ++figures.failed_attempts;
  if (result.verdict == job::Verdict::failed) ++figures.failed_jobs;
}

}  // namespace fairfeed::queue

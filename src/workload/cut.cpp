#include <algorithm>

#include "workload/trace.h"

namespace fairfeed::workload {

void cut(Trace& trace, core::Duration from, core::Duration to) {
  Texts ids;
  std::size_t kept = 0;
  for (std::size_t index = 0; index < trace.jobs.size(); ++index) {
    if (trace.jobs[index].arrival < from || trace.jobs[index].arrival >= to) continue;
    if (trace.ids.size() > 0) ids.push_back(trace.ids[index]);
    trace.jobs[kept++] = trace.jobs[index];
  }
  trace.jobs.resize(kept);
  trace.ids = std::move(ids);
  if (trace.jobs.empty()) return;
  const core::Duration first = std::ranges::min(trace.jobs, {}, &Trace::Job::arrival).arrival;
  for (Trace::Job& job : trace.jobs) job.arrival -= first;
  if (trace.origin) *trace.origin += first;
}

}  // namespace fairfeed::workload

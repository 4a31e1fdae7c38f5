#include "sim/job.h"

#include <algorithm>

namespace fairfeed::sim {

void sort_by_arrival(std::vector<Job>& jobs) {
  if (!std::ranges::is_sorted(jobs, {}, &Job::arrival)) std::ranges::stable_sort(jobs, {}, &Job::arrival);
}

}  // namespace fairfeed::sim

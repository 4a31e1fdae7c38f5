#include "cli/forecast.h"

#include <algorithm>
#include <cmath>

#include "cli/policy_options.h"
#include "core/rule.h"

namespace fairfeed::cli {
namespace {

double mean_runtime(const store::UserTally& tally) {
  return std::max(
      static_cast<double>(tally.worker_time.count()) / static_cast<double>(tally.done + tally.failed), 1.0);
}

}  // namespace

Forecast::Forecast(std::span<const store::UserTally> users, const FairShareOptions& sharing, double workers)
    : workers_(workers) {
  store::UserTally all;
  for (const store::UserTally& user : users) {
    all.done += user.done + user.failed;
    all.worker_time += user.worker_time;
  }
  if (all.done == 0) return;
  for (const store::UserTally& user : users) {
    const double each = mean_runtime(user.done + user.failed > 0 ? user : all);
    const auto jobs = static_cast<double>(user.left());
    const double charged = core::is_for_time(sharing.charge) ? jobs * each : jobs;
    loads_.push_back({jobs, each, charged / share_of(sharing, user.user)});
  }
}

std::optional<core::Duration> Forecast::time_left(std::size_t user) const {
  if (loads_.empty()) return std::nullopt;
  double work = 0;
  for (const Load& other : loads_) {
    if (other.jobs > 0) work += other.jobs * other.each * std::min(1.0, loads_[user].level / other.level);
  }
  return core::Duration{std::llround(std::max(work / workers_, loads_[user].each))};
}

}  // namespace fairfeed::cli

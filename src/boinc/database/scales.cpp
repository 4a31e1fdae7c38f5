// BOINC's credit system compares the versions of an app by their mean peak FLOP count (PFC) for a job, and
// scales each to the most efficient kind of processor.
#include <algorithm>
#include <cmath>
#include <optional>

#include "boinc/database/tables.h"

namespace fairfeed::boinc {
namespace {

constexpr double enough_jobs = 100;
constexpr double gpu_efficiency = 0.1;  // assumed when there is no CPU version to compare with

struct Pooled {
  [[nodiscard]] double mean() const { return sum / jobs; }

  int versions = 0;
  double jobs = 0;
  double sum = 0;
};

std::optional<double> standard_of(const std::vector<Rows::Row>& versions) {
  Pooled cpu;
  Pooled gpu;
  for (const Rows::Row& version : versions) {
    const double jobs = version.real("pfc_n");
    if (jobs <= enough_jobs) continue;
    Pooled& kind = processor_type(version["plan_class"]) == 0 ? cpu : gpu;
    ++kind.versions;
    kind.jobs += jobs;
    kind.sum += jobs * version.real("pfc_avg");
  }
  if (gpu.versions > 0)
    return cpu.versions > 0 ? std::min(cpu.mean(), gpu.mean()) : gpu.mean() * gpu_efficiency;
  return cpu.versions > 1 ? std::optional{cpu.mean()} : std::nullopt;
}

}  // namespace

void update_scales(Connection& database, const Tables& tables) {
  std::map<Id, std::vector<Rows::Row>> by_app;
  for (const Version& version : tables.versions) {
    const Rows::Row row = tables.all_versions[version.row];
    by_app[row.whole("appid")].push_back(row);
  }
  for (const auto& [app, versions] : by_app) {
    const std::optional<double> standard = standard_of(versions);
    if (!standard || !std::isfinite(*standard)) continue;
    for (const Rows::Row& version : versions) {
      const double scale = *standard / version.real("pfc_avg");
      if (version.real("pfc_n") < enough_jobs || !std::isfinite(scale)) continue;
      database.query(fmt::format("update app_version set pfc_scale = {:.15e} where id = {}", scale,
                                 version.whole("id")));
    }
    database.query(fmt::format("update app set min_avg_pfc = {:.15e} where id = {}", *standard, app));
  }
}

}  // namespace fairfeed::boinc

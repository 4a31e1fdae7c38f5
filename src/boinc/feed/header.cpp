#include "boinc/feed/header.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <numeric>
#include <sstream>

#include "core/limits.h"
#include "text/display.h"
#include "text/input_error.h"

namespace fairfeed::boinc {
namespace {

constexpr std::int64_t locality_lite = 1;

void read_size_census(const Project& project, const Record& app) {
  const std::string name{app["name"].text()};
  const auto bounds = static_cast<std::size_t>(app["n_size_classes"].whole() - 1);
  if (bounds > app.count("size_class_quantiles")) {
    throw text::InputError(fmt::format(
        "the app {} has more size classes than the scheduler has room for; lower its n_size_classes",
        text::quote(name)));
  }
  const std::filesystem::path path = project.folder / ("size_census_" + name);
  std::istringstream lines;
  try {
    lines.str(read_small_file(path, limits::max_layout_bytes));
  } catch (const text::InputError& error) {
    throw text::InputError(
        fmt::format("{}; an app with size classes needs that file, so run bin/size_census", error.what()));
  }
  for (std::size_t index = 0; index < bounds; ++index) {
    double speed = 0;
    if (!(lines >> speed)) {
      throw text::InputError(fmt::format("{}:{}: a speed is missing; run bin/size_census again",
                                         text::printable(path.string()), index + 1));
    }
    app.element("size_class_quantiles", index).set_real(speed);
  }
}

void check_redundancy(const Project& project, const Record& app) {
  const std::int64_t type = app["homogeneous_redundancy"].whole();
  const std::string name = text::quote(app["name"].text());
  if (type < 0 || type > last_redundancy_type) {
    throw text::InputError(
        fmt::format("the app {} has homogeneous_redundancy {}; set it to 0, 1 or 2", name, type));
  }
  if (type != 0 && project.homogeneous_redundancy != 0) {
    throw text::InputError(fmt::format(
        "homogeneous_redundancy is set both in config.xml and for the app {}; keep one of them", name));
  }
}

}  // namespace

HeaderImage::HeaderImage(const Layout& layout)
    : layout_(&layout), bytes_(static_cast<std::byte*>(std::calloc(layout.header().size, 1))) {
  if (!bytes_) throw std::bad_alloc{};
}

HeaderImage::HeaderImage(const Layout& layout, const Project& project, const Tables& tables,
                         const HostSpeeds& speeds)
    : HeaderImage(layout) {
  copy("platform", tables.platforms);
  add_apps(project, tables.apps);
  add_versions(tables);
  copy("assignment", tables.assignments);

  const Record hosts = header().child("perf_info");
  hosts["host_fpops_mean"].set_real(speeds.mean);
  hosts["host_fpops_stddev"].set_real(speeds.deviation);
  hosts["host_fpops_50_percentile"].set_real(speeds.median);
  hosts["host_fpops_95_percentile"].set_real(speeds.high);
}

// If rows move, the segment is marked as not ready during the write, so that new schedulers wait.
void HeaderImage::write(const Segment& segment, const HeaderImage& before) const {
  const bool pause = ids_ != before.ids_ && segment.header()["ready"].whole() != 0;
  if (pause) segment.set_ready(false);
  constexpr std::size_t block = 256;
  const std::size_t size = layout_->header().size;
  const std::span<const std::byte> old{before.bytes_.get(), size};
  const std::span<const std::byte> fresh{bytes_.get(), size};
  const std::span<std::byte> shared{segment.header().address(), size};
  for (std::size_t start = 0; start < size; start += block) {
    const std::size_t end = std::min(size, start + block);
    if (std::memcmp(&old[start], &fresh[start], end - start) == 0) continue;
    for (std::size_t at = start; at < end; ++at) {
      if (old[at] != fresh[at]) shared[at] = fresh[at];
    }
  }
  if (pause) segment.set_ready(true);
}

std::vector<Record> HeaderImage::copy(const std::string& table, const Rows& rows,
                                      const std::vector<std::size_t>& chosen) {
  const std::string array = table + "s";
  const std::string& type = layout_->header().members.at(array).type;
  if (chosen.size() > header().count(array)) {
    throw text::InputError(
        fmt::format("the table {} has {} rows in use, but the scheduler has room for {}; deprecate some, or "
                    "rebuild BOINC with a larger MAX_{}S",
                    table, chosen.size(), header().count(array), type));
  }
  const Binding binding{*layout_, type, rows.columns()};
  std::vector<Record> records;
  for (const std::size_t row : chosen) {
    binding.fill(records.emplace_back(header().child(array, records.size())), rows[row]);
    ids_.push_back(rows[row].whole("id"));
  }
  header()["n" + array].set(std::ssize(records));
  return records;
}

std::vector<Record> HeaderImage::copy(const std::string& table, const Rows& rows) {
  std::vector<std::size_t> all(rows.size());
  std::iota(all.begin(), all.end(), 0);
  return copy(table, rows, all);
}

void HeaderImage::add_apps(const Project& project, const Rows& rows) {
  double weights = 0;
  for (const Record& app : copy("app", rows)) {
    weights += app["weight"].real();
    check_redundancy(project, app);
    if (project.homogeneous_redundancy != 0) {
      app["homogeneous_redundancy"].set(project.homogeneous_redundancy);
      app["weight"].set_real(1);
    }
    if (project.non_cpu_intensive) app["non_cpu_intensive"].set(1);
    if (app["non_cpu_intensive"].whole() != 0) header()["have_nci_app"].set(1);
    if (app["locality_scheduling"].whole() == locality_lite) header()["locality_sched_lite"].set(1);
    if (app["n_size_classes"].whole() > 1) read_size_census(project, app);
  }
  header()["app_weight_sum"].set_real(weights);
}

void HeaderImage::add_versions(const Tables& tables) {
  std::vector<std::size_t> rows;
  rows.reserve(tables.versions.size());
  for (const Version& version : tables.versions) rows.push_back(version.row);
  const std::vector<Record> records = copy("app_version", tables.all_versions, rows);

  for (std::size_t index = 0; index < records.size(); ++index) {
    const Record& version = records[index];
    version["deprecated"].set(tables.versions[index].superseded ? 1 : 0);

    // The scheduler encodes a client version as MMmmrr (major, minor, release), but old rows hold MMmm.
    for (const char* bound : {"min_core_version", "max_core_version"}) {
      if (version[bound].whole() < 10'000) version[bound].set(version[bound].whole() * 100);
    }
    const std::size_t type = processor_type(version["plan_class"].text());
    if (type < header().count("have_apps_for_proc_type"))
      header().element("have_apps_for_proc_type", type).set(1);
  }
}

}  // namespace fairfeed::boinc

#include "queue/resource_names.h"

#include <fmt/format.h>

#include "core/limits.h"
#include "store/encoding.h"

namespace fairfeed::queue {
namespace {

constexpr std::string_view awaited_mark = " (awaited)";

std::set<std::string> usual_resources() { return {"cpus", "gpus", "memory"}; }

void check_count(const std::set<std::string>& names, std::string_view who) {
  if (names.size() <= limits::max_resource_names) return;
  throw Refusal(Fault::too_many,
                fmt::format("{} at most {} names of resources at a time", who, limits::max_resource_names));
}

}  // namespace

void ResourceNames::read() {
  offered_ = usual_resources();
  awaited_.clear();
  for (const std::string& name : store::decode_keys(settings_.get("resources").value_or("[]"))) {
    if (name.ends_with(awaited_mark)) {
      awaited_.insert(name.substr(0, name.size() - awaited_mark.size()));
    } else {
      offered_.insert(name);
    }
  }
}

void ResourceNames::offer(const Resources& has) {
  if (std::ranges::all_of(has, [&](const Resources::Item& item) { return offered_.contains(item.name); }))
    return;
  std::set<std::string> in_use = usual_resources();
  for (const auto& [name, amount] : has) in_use.insert(name);
  for (const auto& [key, station] : crew_.stations()) {
    for (const auto& [name, amount] : station.capacity.total()) {
      if (station.is_present() && !is_kind(name)) in_use.insert(name);
    }
  }
  check_count(in_use, "the workers of a queue have");
  std::set<std::string> all = offered_;
  all.insert(in_use.begin(), in_use.end());
  save(all.size() <= limits::max_resource_names ? all : in_use, awaited_);
}

void ResourceNames::await(const std::set<std::string>& needed) {
  const auto is_offered = [&](const std::string& name) { return offered_.contains(name) || is_kind(name); };
  if (std::ranges::all_of(needed,
                          [&](const auto& name) { return is_offered(name) || awaited_.contains(name); }))
    return;
  const auto with_needed = [&](std::set<std::string> names) {
    names.insert(needed.begin(), needed.end());
    std::erase_if(names, is_offered);
    return names;
  };
  std::set<std::string> all = with_needed(awaited_);
  if (all.size() > limits::max_resource_names) all = with_needed(lookup_.needed_resources());
  check_count(all, "besides what workers have, the jobs in a queue need");
  save(offered_, std::move(all));
}

void ResourceNames::save(std::set<std::string> offered, std::set<std::string> awaited) {
  std::vector<std::string> names{offered.begin(), offered.end()};
  for (const std::string& name : awaited) names.push_back(name + std::string{awaited_mark});
  settings_.set("resources", store::encode_keys(names));
  offered_ = std::move(offered);
  awaited_ = std::move(awaited);
}

}  // namespace fairfeed::queue

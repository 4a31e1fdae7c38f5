#include "queue/resource_names.h"

#include <fmt/format.h>

#include "core/limits.h"
#include "queue/capacity.h"
#include "store/encoding.h"
#include "store/settings.h"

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
  for (const std::string& name :
       store::decode_keys(store::read_setting(tables_.transaction.database(), "resources").value_or("[]"))) {
    if (name.ends_with(awaited_mark)) {
      awaited_.insert(name.substr(0, name.size() - awaited_mark.size()));
    } else {
      offered_.insert(name);
    }
  }
}

void ResourceNames::offer(const Resources& has, const std::function<std::set<std::string>()>& in_use) {
  if (std::ranges::all_of(has, [&](const Resources::Item& item) { return offered_.contains(item.name); }))
    return;
  std::set<std::string> needed = usual_resources();
  needed.merge(in_use());
  for (const auto& [name, amount] : has) needed.insert(name);
  check_count(needed, "the workers of a queue have");
  std::set<std::string> all = offered_;
  all.insert(needed.begin(), needed.end());
  save(all.size() <= limits::max_resource_names ? all : needed, awaited_);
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
  if (all.size() > limits::max_resource_names) all = with_needed(tables_.lookup.needed_resources());
  check_count(all, "besides what workers have, the jobs in a queue need");
  save(offered_, std::move(all));
}

void ResourceNames::save(std::set<std::string> offered, std::set<std::string> awaited) {
  std::vector<std::string> names{offered.begin(), offered.end()};
  for (const std::string& name : awaited) names.push_back(name + std::string{awaited_mark});
  store::write_setting(tables_.transaction.begin(), "resources", store::encode_keys(names));
  tables_.transaction.on_rollback(
      [this, before = std::pair{offered_, awaited_}] { std::tie(offered_, awaited_) = before; });
  offered_ = std::move(offered);
  awaited_ = std::move(awaited);
}

}  // namespace fairfeed::queue

#include "queue/capacity.h"

#include <algorithm>
#include <bit>
#include <cassert>
#include <cmath>
#include <set>
#include <span>

#include "core/amount.h"
#include "core/machines.h"

namespace fairfeed::queue {

std::vector<std::string_view> kinds_for(bool commands, bool payloads, bool runs_others) {
  std::vector<std::string_view> kinds;
  if (commands) kinds.push_back(runs_commands);
  if (commands && runs_others) kinds.push_back(runs_guests);
  if (payloads) kinds.push_back(takes_payloads);
  return kinds;
}

bool is_kind(std::string_view resource) {
  return resource == runs_commands || resource == runs_guests || resource == takes_payloads ||
         resource == core::time_needed || resource == has_a_paused_label ||
         resource.starts_with(core::handler_prefix);
}

double length_in_steps(core::Duration length) {
  const auto whole = static_cast<std::uint64_t>(std::chrono::ceil<std::chrono::seconds>(length).count());
  const std::uint64_t step = std::max<std::uint64_t>(std::bit_floor(whole) / 16, 1);
  const std::uint64_t steps = (whole + step - 1) / step;
  return static_cast<double>(steps * step);
}

// No job of known length fits in half a second, and a machine with none at all would count as staying.
double time_left_in_steps(core::Duration left) {
  if (left < std::chrono::seconds{1}) return 0.5;
  const auto whole = static_cast<std::uint64_t>(left / std::chrono::seconds{1});
  return static_cast<double>(whole - whole % std::max<std::uint64_t>(std::bit_floor(whole) / 16, 1));
}

bool is_device(std::string_view resource) {
  return resource != "cpus" && resource != "memory" && resource != "disk" && !resource.ends_with("_memory") &&
         !is_kind(resource);
}

bool fits(const Resources& amounts, const Resources& within) {
  return std::ranges::all_of(amounts, [&](const Resources::Item& item) {
    return item.amount <= within[item.name] || item.name == core::time_needed ||
           item.name.starts_with(core::handler_prefix);
  });
}

void Capacity::set(const Resources& has, const std::vector<std::string_view>& kinds, const Devices& in_use) {
  total_ = has;
  passed_over_.clear();
  for (const auto& [name, indexes] : in_use) {
    for (const int index : std::set<int>{indexes.begin(), indexes.end()}) {
      if (!is_device(name) || index >= has[name] || used_of(name, index) > 0) continue;
      passed_over_[name].push_back(index);
      total_.set(name, total_[name] - 1);
    }
  }
  for (const std::string_view kind : kinds) total_.set(kind, core::inexhaustible);
}

Resources Capacity::free() const {
  Resources left = total_;
  for (const auto& [name, used] : used_)
    left.set(name, core::from_amount(std::max<std::int64_t>(core::to_amount(total_[name]) - used, 0)));
  return left;
}

std::int64_t Capacity::used_of(const std::string& name, int index) const {
  const auto busy = busy_.find(name);
  return busy == busy_.end() || index >= std::ssize(busy->second)
             ? 0
             : busy->second[static_cast<std::size_t>(index)];
}

std::optional<Devices> Capacity::choose(const Resources& need) const {
  const std::int64_t whole = core::to_amount(1);
  Devices chosen;
  for (const auto& [name, amount] : total_) {
    if (!is_device(name)) continue;
    const auto skipped = passed_over_.find(name);
    const std::span<const int> others =
        skipped == passed_over_.end() ? std::span<const int>{} : skipped->second;
    const std::int64_t each = std::min(core::to_amount(need[name]), whole);
    std::vector<int>& indexes = chosen[name];
    for (int index = 0; each > 0 && index < amount + static_cast<double>(others.size()); ++index) {
      if (used_of(name, index) + each <= whole && std::ranges::count(others, index) == 0)
        indexes.push_back(index);
    }
    std::ranges::stable_sort(indexes, std::greater{},
                             [&, &kind = name](int index) { return used_of(kind, index); });
    const auto count = static_cast<std::size_t>(std::ceil(need[name]));
    if (indexes.size() < count) return std::nullopt;
    indexes.resize(count);
  }
  return chosen;
}

void Capacity::add(const Resources& need, const Devices& devices, std::int64_t sign) {
  for (const auto& [name, amount] : need) {
    if (!is_kind(name) && (used_[name] += sign * core::to_amount(amount)) == 0) used_.erase(name);
  }
  for (const auto& [name, indexes] : devices) {
    std::vector<std::int64_t>& busy = busy_[name];
    for (const int index : indexes) {
      busy.resize(std::max(busy.size(), static_cast<std::size_t>(index) + 1));
      busy[static_cast<std::size_t>(index)] += sign * core::to_amount(std::min(need[name], 1.0));
      assert(used_of(name, index) >= 0);
    }
  }
}

}  // namespace fairfeed::queue

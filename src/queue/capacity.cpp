#include "queue/capacity.h"

#include <algorithm>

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
  return resource == runs_commands || resource == runs_guests || resource == takes_payloads;
}

bool is_device(std::string_view resource) {
  return resource != "cpus" && resource != "memory" && resource != "disk" && !resource.ends_with("_memory") &&
         !is_kind(resource);
}

bool fits(const Resources& amounts, const Resources& within) {
  return std::ranges::all_of(amounts,
                             [&](const Resources::Item& item) { return item.amount <= within[item.name]; });
}

void Capacity::set(const Resources& has, const std::vector<std::string_view>& kinds) {
  total_ = has;
  for (const std::string_view kind : kinds) total_.set(kind, core::inexhaustible);
}

Resources Capacity::free() const {
  Resources left = total_;
  for (const auto& [name, used] : used_)
    left.set(name, core::from_amount(std::max<std::int64_t>(core::to_amount(total_[name]) - used, 0)));
  return left;
}

Devices Capacity::choose(const Resources& need) const {
  Devices chosen;
  for (const auto& [name, amount] : total_) {
    if (!is_device(name)) continue;
    std::vector<int>& indexes = chosen[name];
    const auto busy = busy_.find(name);
    for (std::size_t index = 0; static_cast<double>(indexes.size()) < need[name]; ++index) {
      if (busy == busy_.end() || index >= busy->second.size() || !busy->second[index])
        indexes.push_back(static_cast<int>(index));
    }
  }
  return chosen;
}

void Capacity::take(const Resources& need, const Devices& devices) {
  for (const auto& [name, amount] : need) {
    if (!is_kind(name)) used_[name] += core::to_amount(amount);
  }
  for (const auto& [name, indexes] : devices) {
    std::vector<bool>& busy = busy_[name];
    for (const int index : indexes) {
      busy.resize(std::max(busy.size(), static_cast<std::size_t>(index) + 1));
      busy[static_cast<std::size_t>(index)] = true;
    }
  }
}

void Capacity::give_back(const Resources& need, const Devices& devices) {
  for (const auto& [name, amount] : need) {
    if (!is_kind(name) && (used_[name] -= core::to_amount(amount)) == 0) used_.erase(name);
  }
  for (const auto& [name, indexes] : devices) {
    for (const int index : indexes) busy_[name].at(static_cast<std::size_t>(index)) = false;
  }
}

}  // namespace fairfeed::queue

#include "fairfeed/resources.h"

#include <algorithm>
#include <iterator>

#include "core/amount.h"

namespace fairfeed {

Resources::Resources(std::initializer_list<Item> items) {
  for (const Item& item : items) set(item.name, item.amount);
}

double Resources::operator[](std::string_view name) const {
  const Item* item = find(name);
  return item == end() ? 0 : item->amount;
}

void Resources::set(std::string_view name, double amount) {
  const auto index = static_cast<std::size_t>(find(name) - begin());
  if (index < size()) {
    (many_.empty() ? few_.at(index) : many_[index]).amount = amount;
  } else if (many_.empty() && index < few_.size()) {
    few_.at(index).name = name;
    few_.at(index).amount = amount;
    ++few_used_;
  } else {
    if (many_.empty()) many_.assign(few_.begin(), few_.end());
    many_.emplace_back(name, amount);
    few_used_ = 0;
  }
}

const Resources::Item* Resources::find(std::string_view name) const {
  return std::find_if(begin(), end(), [&](const Item& item) { return item.name == name; });
}

bool operator==(const Resources& a, const Resources& b) {
  const auto agrees = [&](const Resources::Item& item) { return a[item.name] == b[item.name]; };
  return std::ranges::all_of(a, agrees) && std::ranges::all_of(b, agrees);
}

std::string to_string(const Resources& resources) {
  std::string text;
  for (const auto& [name, amount] : resources) {
    text.append(text.empty() ? "" : ", ").append(name).append("=").append(core::shown(amount));
  }
  return text;
}

}  // namespace fairfeed

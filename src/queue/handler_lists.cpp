#include "queue/handler_lists.h"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/limits.h"
#include "queue/terms.h"
#include "store/tokens.h"

namespace fairfeed::queue {

std::shared_ptr<const HandlerList> HandlerLists::add(std::vector<std::string> names) {
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  std::string all;
  for (const std::string& name : names) all.append(name).push_back('\0');
  const std::string hash = store::hash_of(all);
  const std::string id =
      fmt::format("{:02x}", fmt::join(std::vector<unsigned char>{hash.begin(), hash.begin() + 16}, ""));
  if (std::shared_ptr<const HandlerList> known = find(id)) return known;

  std::erase_if(by_id_, [](const auto& entry) { return entry.second.expired(); });
  std::size_t count = names.size();
  for (const auto& [other, list] : by_id_) count += list.lock()->size();
  if (count > limits::max_handlers_of_all_workers)
    throw Refusal(
        Fault::too_many,
        fmt::format("the workers would list over {} handlers in all; give more of them the same list",
                    limits::max_handlers_of_all_workers));
  auto list = std::make_shared<const HandlerList>(HandlerList{core::HandlerSet{names}, id});
  by_id_[id] = list;
  return list;
}

std::shared_ptr<const HandlerList> HandlerLists::find(const std::string& id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second.lock();
}

}  // namespace fairfeed::queue

#include "core/handlers.h"

namespace fairfeed::core {

void set_handler(Resources& need, std::string_view handler) {
  if (!handler.empty()) need.set(std::string{handler_prefix}.append(handler), 1);
}

std::string_view handler_in(const Resources& need) {
  for (const Resources::Item& item : need) {
    if (item.name.starts_with(handler_prefix))
      return std::string_view{item.name}.substr(handler_prefix.size());
  }
  return {};
}

HandlerSet::HandlerSet(std::span<const std::string> names) {
  for (const std::string& name : names)
    name.starts_with("*.") ? endings_.insert(name.substr(1)) : names_.insert(name);
}

bool HandlerSet::has(std::string_view handler) const {
  if (names_.contains(handler)) return true;
  for (std::size_t dot = 0; !endings_.empty() && (dot = handler.find('.', dot)) != std::string_view::npos;
       ++dot) {
    if (endings_.contains(handler.substr(dot))) return true;
  }
  return false;
}

}  // namespace fairfeed::core

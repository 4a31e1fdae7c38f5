// The lists of handlers that workers have sent. A list may have thousands of names, so a worker sends it
// once, and afterwards only its id.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/handlers.h"

namespace fairfeed::queue {

struct HandlerList : core::HandlerSet {
  std::string id;  ///< A hash of the names, so every server gives a list the same id.
};

/// A list is kept for as long as some worker has it.
class HandlerLists {
 public:
  /// Returns the list of these names. Throws a Refusal if the workers would have too many names in all.
  std::shared_ptr<const HandlerList> add(std::vector<std::string> names);
  /// Returns null if there is no such list.
  [[nodiscard]] std::shared_ptr<const HandlerList> find(const std::string& id) const;

 private:
  std::map<std::string, std::weak_ptr<const HandlerList>> by_id_;
};

}  // namespace fairfeed::queue

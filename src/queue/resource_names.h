// The names of resources that a queue knows. A user's job may need only one that a worker has offered, which
// catches a mistyped name. An admin's may await another.
#pragma once

#include <set>
#include <string>

#include "queue/terms.h"
#include "store/tables.h"

namespace fairfeed::queue {

/// Each of the two sets has a limit of its own. When one is full, it forgets the names that are not in use,
/// and throws a Refusal only if that is not enough.
class ResourceNames {
 public:
  explicit ResourceNames(store::Tables& tables) : tables_(tables) {}

  void read();

  /// Takes in what a worker has. `in_use` returns the names that the connected workers have.
  void offer(const Resources& has, const std::function<std::set<std::string>()>& in_use);
  /// Takes in what jobs need.
  void await(const std::set<std::string>& needed);

  [[nodiscard]] const std::set<std::string>& offered() const { return offered_; }

 private:
  void save(std::set<std::string> offered, std::set<std::string> awaited);

  store::Tables& tables_;
  std::set<std::string> offered_;
  std::set<std::string> awaited_;
};

}  // namespace fairfeed::queue

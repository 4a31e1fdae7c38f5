// The resource names that a queue knows. To catch typos, a user's job may need only a resource that some
// worker has offered. An admin's job may need any other, whose name is then "awaited".
#pragma once

#include <set>
#include <string>

#include "queue/terms.h"
#include "store/tables.h"

namespace fairfeed::queue {

/// The offered and the awaited names are each limited to limits::max_resource_names. When a set is full, the
/// names that are not in use are dropped, and a Refusal is thrown only if that is not enough.
class ResourceNames {
 public:
  explicit ResourceNames(store::Tables& tables) : tables_(tables) {}

  void read();

  /// Records the names of a worker's resources. `in_use` returns the names that the connected workers have.
  void offer(const Resources& has, const std::function<std::set<std::string>()>& in_use);
  /// Records those of the `needed` names that no worker has offered.
  void await(const std::set<std::string>& needed);

  [[nodiscard]] const std::set<std::string>& offered() const { return offered_; }

 private:
  void save(std::set<std::string> offered, std::set<std::string> awaited);

  store::Tables& tables_;
  std::set<std::string> offered_;
  std::set<std::string> awaited_;
};

}  // namespace fairfeed::queue

// The names of resources that a queue knows. A user's job may need only one that a worker has offered, which
// catches a mistyped name. An admin's may await another.
#pragma once

#include <set>
#include <string>

#include "queue/crew.h"

namespace fairfeed::queue {

/// Each of the two sets has a limit of its own. When one is full, it forgets the names that are not in use,
/// and throws a Refusal only if that is not enough.
class ResourceNames {
 public:
  ResourceNames(store::Settings& settings, const store::Lookup& lookup, const Crew& crew)
      : settings_(settings), lookup_(lookup), crew_(crew) {}

  void read();

  /// Takes in what a worker has, and what jobs need.
  void offer(const Resources& has);
  void await(const std::set<std::string>& needed);

  [[nodiscard]] const std::set<std::string>& offered() const { return offered_; }

 private:
  void save(std::set<std::string> offered, std::set<std::string> awaited);

  store::Settings& settings_;
  const store::Lookup& lookup_;
  const Crew& crew_;
  std::set<std::string> offered_;
  std::set<std::string> awaited_;
};

}  // namespace fairfeed::queue

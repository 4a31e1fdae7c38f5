// The value of --dependency.
#pragma once

#include <optional>

#include "slurm/call.h"

namespace fairfeed::slurm {

class Dependencies {
 public:
  Dependencies() = default;
  /// Looks up the jobs that `list` names. `name` is the new job's. Throws a Failure for one that is unknown,
  /// or for a kind of dependency that is not supported.
  Dependencies(client::Channel& queue, const std::string& list, const std::string& name);

  /// Returns a job of the API with these dependencies. `index` is its own, if it is in an array.
  [[nodiscard]] Json added_to(Json job, std::optional<std::int64_t> index) const;

  /// The queue starts an `afternotok` job however the other ends, and leaves it to the runner to look.
  [[nodiscard]] bool needs_a_failure() const { return needs_a_failure_; }

 private:
  void add_namesakes(client::Channel& queue, const std::string& name);
  void add(client::Channel& queue, const std::string& kind, const std::string& id);

  Json fields_ = Json::object();
  std::multimap<std::int64_t, std::int64_t> by_index_;  // for aftercorr
  bool needs_a_failure_ = false;
};

}  // namespace fairfeed::slurm

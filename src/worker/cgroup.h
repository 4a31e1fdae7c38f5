// Keeps jobs to what they asked for with cgroup v2, beneath a group that has been delegated to the worker.
#pragma once

#include <filesystem>
#include <string>

#include "os/descriptor.h"
#include "worker/environment.h"
#include "worker/watch.h"

namespace fairfeed::worker {

struct Enforcement {
  std::filesystem::path cgroup;  ///< The delegated group. If this is empty, jobs are watched instead.
  std::string description;       ///< A sentence that says which of the two is in force, and why.
};

/// Readies this process's cgroup to hold jobs, if systemd has marked it or its parent as delegated. It
/// changes no other group. Call it before starting any process.
Enforcement prepare_to_enforce();

/// The group of one job, which exists for as long as this object.
class JobGroup {
 public:
  /// Throws std::system_error if the group cannot be made.
  JobGroup(const std::filesystem::path& parent, Allowance allowance);
  JobGroup(const JobGroup&) = delete;
  JobGroup& operator=(const JobGroup&) = delete;
  ~JobGroup();

  /// Denies the job the NVIDIA cards that its CUDA_VISIBLE_DEVICES does not list, if the kernel lets this
  /// account do so. CUDA would then number the cards anew, so the variable is changed to name them by UUID.
  void confine_to_gpus(Variables& variables) const;

  /// Returns the descriptor to which a process writes "0" to join the group.
  [[nodiscard]] int entrance() const { return entrance_.get(); }
  [[nodiscard]] bool ran_out_of_memory() const;

 private:
  std::filesystem::path folder_;
  os::Descriptor entrance_;
};

}  // namespace fairfeed::worker

// The task type of the policies that are read from files. The queue and the simulator schedule these.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "fairfeed/resources.h"

namespace fairfeed::core {

struct Subject {
  /// The job's values for everything that the policy reads. Jobs with equal keys are in the same stream.
  std::span<const std::string> keys;

  /// The key by which an ordered_by leaf sorts the job.
  std::int64_t sort = 0;

  /// The resources that the job needs of its worker, or null.
  const Resources* need = nullptr;
};

/// Returns the `need` of a Subject. It is the NeedOf of the trees that schedule subjects.
inline const Resources* need_of(const void* subject) { return static_cast<const Subject*>(subject)->need; }

}  // namespace fairfeed::core

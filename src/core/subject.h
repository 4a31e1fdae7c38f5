// A job as a policy from a file sees it. The queue and the simulator schedule these.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "fairfeed/resources.h"

namespace fairfeed::core {

struct Subject {
  /// The values of all that the policy reads, which say what stream the job is in.
  std::span<const std::string> keys;

  /// What an ordered_by leaf orders it by.
  std::int64_t sort = 0;

  /// What it needs of the worker that takes it.
  const Resources* need = nullptr;
};

}  // namespace fairfeed::core

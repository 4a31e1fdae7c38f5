// A job as a policy from a file sees it. The queue and the simulator schedule these.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace fairfeed::core {

struct Subject {
  /// The values of all that the policy reads, which say what stream the job is in.
  std::span<const std::string> keys;

  /// What an ordered_by leaf orders it by.
  std::int64_t sort = 0;
};

}  // namespace fairfeed::core

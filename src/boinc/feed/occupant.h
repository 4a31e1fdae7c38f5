// A job in one of the array's slots.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "boinc/database/results.h"
#include "boinc/feed/router.h"
#include "feeder/job.h"

namespace fairfeed::boinc {

struct Occupant {
  Job job;
  int attempt = 0;
  feeder::StreamId stream{};
  std::shared_ptr<const Route> route;
  core::Time since;
};

/// The job in each slot, indexed by slot number.
using Occupants = std::vector<std::optional<Occupant>>;
using Slots = std::vector<std::size_t>;

}  // namespace fairfeed::boinc

// One change of one job's state, with all that the tables need to know of it.
#pragma once

#include "store/lifecycle.h"

namespace fairfeed::store {

/// A Move points into the caller's records, so it is valid only for one call.
struct Lifecycle::Move {
  std::string_view user;
  feeder::Row row;  ///< The job's id and attempt counts, and its place if it is to be queued.

  State from{};
  Position position;  ///< Where it was queued.
  JobIds blocked_on;  ///< The jobs that it was held for.

  State to{};
  const job::Outcome* outcome = nullptr;  ///< The attempt that has ended, if it was running.
  JobId cause{};                          ///< The job that it comes after, if it fails because that one did.
  std::string reason;                     ///< Why it ends, if it was not running.
  std::string_view holder;                ///< The holder of its lease, if it starts.
  WallTime until;                         ///< A held job waits for this time and for the `awaited` jobs.
  std::vector<JobId> awaited;
  std::size_t comes_after = 0;  ///< How many jobs it comes after, including those that are done.
};

}  // namespace fairfeed::store

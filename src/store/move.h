// One change of one job's state, with all that the tables need to know of it.
#pragma once

#include "store/lifecycle.h"

namespace fairfeed::store {

/// It refers to the caller's records, so it lasts only for one call.
struct Lifecycle::Move {
  std::string_view user;
  feeder::Row row;  ///< Its id and its tries, and its place if it is to be queued.

  State from{};
  Position position;  ///< Where it was queued.
  JobIds blocked_on;  ///< The jobs that it was held for.

  State to{};
  const job::Outcome* outcome = nullptr;  ///< The attempt that has ended, if it was running.
  std::string reason;                     ///< Why it ends, if it was not running.
  std::string_view holder;                ///< Who has it, if it starts.
  WallTime until;                         ///< It is held until then, and until the `awaited` jobs are done.
  std::vector<JobId> awaited;
  std::size_t comes_after = 0;  ///< How many jobs it comes after, including those that are done.
};

}  // namespace fairfeed::store

// What the last server knew of how long the leased jobs had run. Heartbeats are not stored, so without this a
// new server could not tell a job's run time from an outage.
#pragma once

#include <map>

#include "store/claims.h"

namespace fairfeed::store {

struct Watch {
  /// Returns how long the job with this claim is known to have run.
  [[nodiscard]] core::Duration known_runtime(const Claim& claim) const;

  /// Until then, a server knew of each lease whether it was alive, except for those in `unheard`.
  job::WallTime until;
  /// The known run times, by job and attempt, of the leases that had not been renewed since a restart.
  std::map<std::pair<job::JobId, int>, core::Duration> unheard;
};

/// The setting `watch` holds it.
Watch read_watch(Database& database);
void write_watch(Database& database, const Watch& watch);

}  // namespace fairfeed::store

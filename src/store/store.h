// A queue's database, as its one writer sees it.
#pragma once

#include "store/arrivals.h"
#include "store/maintenance.h"
#include "store/uploads.h"

namespace fairfeed::store {

struct Store : Tables {
  /// Brings the tables up to date with whatever an earlier run left. `place` is the policy in force.
  Store(Database& database, Mode chosen, Placer place, Relabeller relabel = {});

  Lifecycle lifecycle;
  Uploads uploads{*this, lifecycle};
  Arrivals arrivals{*this};
  Maintenance maintenance{*this, lifecycle, uploads};
};

}  // namespace fairfeed::store

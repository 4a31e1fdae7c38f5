// The tables that every change of a job touches, each behind the class that keeps it.
#pragma once

#include <memory>

#include "store/claims.h"
#include "store/deferred_writes.h"
#include "store/environments.h"
#include "store/lines.h"
#include "store/lookup.h"
#include "store/mode.h"
#include "store/results.h"
#include "store/streams.h"
#include "store/tallies.h"

namespace fairfeed::store {

struct Tables {
  Tables(Database& database, Mode chosen) : mode(chosen), transaction(database) {}

  const Mode mode;
  Transaction transaction;
  const std::unique_ptr<Lines> lines = transaction.database().driver().make_lines(transaction);
  Streams streams{transaction, mode == Mode::shared};
  Claims claims{transaction};
  Environments environments{transaction};
  Results results{transaction};
  Events events{transaction};
  Tallies tallies{transaction, events};
  DeferredWrites deferred{transaction, mode};
  const Lookup lookup{transaction, claims, &deferred};
};

}  // namespace fairfeed::store

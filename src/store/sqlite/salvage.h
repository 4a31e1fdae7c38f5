// Saving what can be read of a queue whose file is damaged.
#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "store/copy.h"

namespace fairfeed::store::sqlite {

struct Salvaged {
  std::set<std::string> damaged;  ///< the tables of which some rows could not be read
  std::int64_t lost = 0;          ///< the jobs that are known to be gone; there may be more
  std::int64_t failed = 0;        ///< the jobs that were marked as failed, as their state was lost
};

/// Builds a consistent queue in the empty folder `to` from the readable rows. The original is only read.
Salvaged salvage_queue(const std::filesystem::path& from, const std::filesystem::path& to,
                       const Pulse& pulse);

}  // namespace fairfeed::store::sqlite

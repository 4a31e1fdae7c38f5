// What the controllers of pilots have said of their pools. None of it is stored, since each controller says
// it again every few seconds.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "queue/workers.h"

namespace fairfeed::queue {

/// A pool is a number of pilots that are alike. A pilot is a worker that runs as a job of some other cluster.
struct Pool {
  /// Returns whether a new pilot could run a job with this need.
  [[nodiscard]] bool could_run(const Resources& need) const;

  std::string name;
  std::string controller;  ///< This tells one run of the controller from another.
  Time until;              ///< The pool is forgotten then, and another controller may have it.
  Offer offer;             ///< What each pilot will offer when it starts.
  std::int64_t most = 0;
  std::map<std::string, std::string> pending;  ///< Each pilot that has yet to connect, and what it waits for.
  std::string failure;                         ///< Why pilots are failing, if they are.
};

class Pools {
 public:
  /// Throws a Refusal if another controller has the pool, or if there are too many pools.
  void report(Pool pool, Time now);
  [[nodiscard]] std::vector<const Pool*> all(Time now) const;

 private:
  std::map<std::string, Pool> pools_;
};

}  // namespace fairfeed::queue

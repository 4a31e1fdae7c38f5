// Chooses an upstream for each request, and knows which of them are down.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "fairfeed/settings.h"

namespace fairfeed::proxy {

struct Upstream {
  std::string url;
  std::string path;  ///< the part of the URL that goes before each request's own
  std::size_t running = 0;
  int failures = 0;  ///< in a row
  bool is_down = false;
  bool is_being_probed = false;
  Clock::time_point next_probe;
};

class Balancer {
 public:
  explicit Balancer(const std::vector<std::string>& urls);

  /// Returns the least busy of the upstreams that are not in `tried`, or null if all are. One that is down
  /// comes last.
  Upstream* choose(const std::vector<Upstream*>& tried);

  static void note_success(Upstream& upstream);

  /// An upstream is down at once if it cannot be reached, and otherwise after three failures in a row.
  static void note_failure(Upstream& upstream, bool was_reached, std::string_view cause);

  /// Returns the part of the slots that the upstreams which are up can take, or all if none is.
  [[nodiscard]] std::size_t usable(std::size_t slots) const;

  std::vector<Upstream> all;

 private:
  std::size_t turn_ = 0;
};

}  // namespace fairfeed::proxy

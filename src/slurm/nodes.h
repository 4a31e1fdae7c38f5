// The queue's workers, as the nodes of a cluster.
#pragma once

#include "slurm/call.h"

namespace fairfeed::slurm {

struct Node {
  std::string name;
  std::string state;  ///< As in sinfo's long form, such as mixed.
  std::int64_t cpus = 0;
  std::int64_t busy_cpus = 0;
  std::int64_t megabytes = 0;
  std::int64_t free_megabytes = 0;
  std::string gres;
  std::string gres_in_use;
};

/// A pilot that is pending is not among them.
std::vector<Node> all_nodes(client::Channel& queue);

}  // namespace fairfeed::slurm

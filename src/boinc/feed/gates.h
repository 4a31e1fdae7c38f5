// Divides a node's limit and rate among the classes that it has jobs in.
//
// Each class has its own copy of the policy, so a user would otherwise get their whole limit in each.
#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <utility>

#include "boinc/classes/host_classes.h"
#include "boinc/feed/catalog.h"
#include "feeder/feeder.h"

namespace fairfeed::boinc {

class Gates {
 public:
  Gates(const policy::Spec& spec, const Catalog& catalog, const Occupants& occupants)
      : spec_(spec), catalog_(catalog), occupants_(occupants) {}

  /// Sets the gates that are no longer right. Returns the slots that nodes hold beyond their new limits.
  Slots divide(const Weights& weights, feeder::Feeder& feeder, core::Time now);

 private:
  struct Gated {
    const policy::NodeSpec* node = nullptr;
    Weights weights;  // of the classes that it has jobs in
  };

  [[nodiscard]] std::map<Path, Gated> survey(const Weights& weights) const;
  void set_limit(const Path& path, const Gated& gated, feeder::Feeder& feeder, Slots& excess) const;
  static void set_rate(const Path& path, const Gated& gated, feeder::Feeder& feeder);

  const policy::Spec& spec_;
  const Catalog& catalog_;
  const Occupants& occupants_;
  std::map<Path, Gated> divided_;
  Weights weights_;
  std::uint64_t streams_made_ = 0;
  core::Time next_survey_;
};

}  // namespace fairfeed::boinc

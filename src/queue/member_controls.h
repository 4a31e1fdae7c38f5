// Gives a feeder's tree the shares, caps and rates that admins have set for users.
#pragma once

#include <map>
#include <set>

#include "feeder/feeder.h"
#include "queue/configuration.h"

namespace fairfeed::queue {

/// A user's place in the tree depends on their jobs' labels, so each node gets its settings when a stream
/// first leads to it. One of these belongs to one feeder, which was built with the shares of that time.
class MemberControls {
 public:
  MemberControls(const Configuration& configuration, feeder::Feeder& feeder);

  /// Call this when a user's share, cap or rate has changed.
  void update(const std::string& user);
  /// Call this with the keys of each stream that the feeder hears of.
  void hear_of(const std::vector<std::string>& keys);

 private:
  void apply(const std::string& user, const Path& path, const policy::NodeSpec& parent);

  const Configuration& configuration_;
  feeder::Feeder& feeder_;
  // For each user whose settings the policy lacks, the nodes that have them, each with its parent.
  std::map<std::string, std::map<Path, const policy::NodeSpec*>> applied_;
};

/// Parses a user's rate, such as "100/m". Throws a Refusal if it is not one.
Rate rate_of_a_user(const std::string& written);

}  // namespace fairfeed::queue

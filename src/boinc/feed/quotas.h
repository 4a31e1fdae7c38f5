// Sets shares from the database: each submitter's quota, and each app's weight.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "boinc/database/results.h"
#include "boinc/feed/router.h"
#include "core/units.h"

namespace fairfeed::boinc {

/// Returns the share for a quota. A quota of zero or less counts as 1, as it does in BOINC's feeder_user.
inline double share_for(double quota) { return quota > 0 ? quota : 1; }

/// Sets the shares under each node that shares by user or app, except for keys in the node's own `shares`.
class Quotas {
 public:
  using SetShare = std::function<void(const Path&, core::Share)>;

  Quotas(const Router& router, SetShare set_share) : router_(router), set_share_(std::move(set_share)) {}

  struct Change {
    Id user = 0;
    std::optional<double> from;  ///< absent if the user had no quota
    std::optional<double> to;
  };

  /// Applies new quotas, and the current weights of the router's apps. Returns the quotas that differ from
  /// those of the last call, if there was one.
  std::vector<Change> update(const std::map<Id, double>& quotas);

  /// Sets the shares in one more class too, from now on.
  void add_class(ClassId id);

  /// Sets the shares of the nodes on `route`. Call it before the stream's first job enters the tree.
  void add(const Route& route);

  /// Returns whether the route has a user who is new, and had no quota at the last `update`.
  [[nodiscard]] bool lacks(const Route& route) const;

  /// Returns the user's unscaled share at the first node that gives users shares, or nothing if no node does.
  [[nodiscard]] std::optional<double> share_of(Id user) const;

  /// Returns the users who have a quota.
  [[nodiscard]] std::vector<Id> users() const;

 private:
  struct Given {
    const policy::NodeSpec* parent;
    std::optional<core::Share> share;
  };

  [[nodiscard]] bool is_ours(const Step& step) const;
  void give(const Path& path, Given& given);

  const Router& router_;
  SetShare set_share_;
  std::map<std::string, double> users_;
  std::map<std::string, double> apps_;
  std::optional<std::map<Id, double>> quotas_;
  std::set<ClassId> classes_{0};
  double user_scale_ = 1;
  std::map<Path, Given> given_;
};

}  // namespace fairfeed::boinc

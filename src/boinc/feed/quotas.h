// The shares that the database gives: each submitter's quota, and each app's weight.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "boinc/database/results.h"
#include "boinc/feed/router.h"
#include "core/units.h"

namespace fairfeed::boinc {

/// A quota of zero or less counts as 1, as it does for feeder_user.
inline double share_for(double quota) { return quota > 0 ? quota : 1; }

/// They go to each node that shares by user or by app, but for the keys that its own `shares` name.
class Quotas {
 public:
  using SetShare = std::function<void(const Path&, core::Share)>;

  Quotas(const Router& router, SetShare set_share) : router_(router), set_share_(std::move(set_share)) {}

  /// Also takes in the router's apps as they are now.
  void update(const std::map<Id, double>& quotas);

  /// Before the first job of a stream is put in the tree.
  void add(const Route& route);

  /// Whether a user on the route had no quota at the last update.
  [[nodiscard]] bool lacks(const Route& route) const;

  /// As written in the policy or the database, at the first node that gives users shares; empty if none does.
  [[nodiscard]] std::optional<double> share_of(Id user) const;

  /// Those who have a quota.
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
  double user_scale_ = 1;
  std::map<Path, Given> given_;
};

}  // namespace fairfeed::boinc

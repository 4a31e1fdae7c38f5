#include "boinc/feed/quotas.h"

#include <algorithm>

#include "core/limits.h"

namespace fairfeed::boinc {

// Some projects give quotas in FLOPS. Only ratios matter, so all are scaled down if one exceeds max_share.
std::vector<Quotas::Change> Quotas::update(const std::map<Id, double>& quotas) {
  users_.clear();
  double largest = limits::max_share;
  for (const auto& [user, quota] : quotas)
    largest = std::max(largest, users_[std::to_string(user)] = share_for(quota));
  user_scale_ = limits::max_share / largest;

  apps_.clear();
  const bool weighted =
      std::ranges::any_of(router_.apps(), [](const auto& app) { return app.second.weight > 0; });
  for (const auto& [id, app] : router_.apps()) apps_[app.name] = weighted ? app.weight : 1;
  for (auto& [path, given] : given_) give(path, given);

  std::vector<Change> changes;
  std::map<Id, double> before = std::exchange(quotas_, quotas).value_or(quotas);
  for (const auto& [user, quota] : quotas) {
    const auto old = before.extract(user);
    if (!old || old.mapped() != quota)
      changes.push_back({user, old ? std::optional{old.mapped()} : std::nullopt, quota});
  }
  for (const auto& [user, quota] : before) changes.push_back({user, quota, std::nullopt});
  return changes;
}

void Quotas::add_class(ClassId id) {
  if (!classes_.insert(id).second) return;
  for (const auto& [path, given] : given_) set_share_(in_class(id, path), given.share.value());
}

void Quotas::add(const Route& route) {
  for (const Step& step : route) {
    if (is_ours(step)) give(step.path, given_.try_emplace(step.path, Given{step.parent}).first->second);
  }
}

bool Quotas::lacks(const Route& route) const {
  return std::ranges::any_of(route, [&](const Step& step) {
    return is_ours(step) && step.parent->by == "user" && !users_.contains(step.path.back()) &&
           !given_.contains(step.path);
  });
}

std::optional<double> Quotas::share_of(Id user) const {
  for (const auto& [name, node] : router_.spec().nodes) {
    if (!node.has_shares() || node.by != "user") continue;
    for (const auto* shares : {&node.sharing.shares, &users_}) {
      if (const auto found = shares->find(std::to_string(user)); found != shares->end()) return found->second;
    }
    return node.sharing.default_share;
  }
  return std::nullopt;
}

std::vector<Id> Quotas::users() const {
  std::vector<Id> ids;
  ids.reserve(users_.size());
  for (const auto& [user, share] : users_) ids.push_back(std::stoll(user));
  return ids;
}

bool Quotas::is_ours(const Step& step) const {
  const policy::NodeSpec& node = *step.parent;
  return node.has_shares() && (node.by == "user" || node.by == "app") &&
         !router_.spec().labels.contains(node.by) && !node.sharing.shares.contains(step.path.back());
}

void Quotas::give(const Path& path, Given& given) {
  const bool by_user = given.parent->by == "user";
  const auto& known = by_user ? users_ : apps_;
  const auto found = known.find(path.back());
  const double value = found == known.end() ? given.parent->sharing.default_share : found->second;
  const core::Share share{
      std::clamp(value * (by_user ? user_scale_ : 1), limits::min_share, limits::max_share)};
  if (std::exchange(given.share, share) == share) return;
  for (const ClassId id : classes_) set_share_(in_class(id, path), share);
}

}  // namespace fairfeed::boinc

// The flags that choose a policy and adjust it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "policy/spec.h"

namespace fairfeed::cli {

struct PolicyFlags {
  std::optional<std::string> policy;
  std::vector<std::string> limits;
  std::vector<std::string> shares;
  std::optional<std::string> burst;
  std::optional<std::string> charge;
  std::optional<std::string> backfill;
};

struct PolicyText {
  std::string name;  ///< for messages
  std::string text;
};

/// Reads a file of settings, in any usual encoding, as UTF-8. Throws text::InputError if it cannot.
PolicyText load_text(const std::string& path);

// These throw text::InputError. `name` is the name of a built-in policy, or else the path of a file.
PolicyText load_policy_text(const std::string& name);
policy::Spec load_policy(const std::string& name);
std::map<std::string, double> parse_shares(const std::vector<std::string>& flags);
/// Parses amounts of resources, each written as NAME=N, which were given with the flag `name`.
Resources parse_amounts(std::string_view name, const std::vector<std::string>& flags);
inline Resources parse_limits(const std::vector<std::string>& flags) {
  return parse_amounts("--limit", flags);
}

/// Says that the policy `balanced` may serve better, if one user's mean job is ten times the size of
/// another's.
void suggest_balanced(const std::vector<double>& mean_sizes);

/// Warns that `max_waiting` is ignored, if the policy has it. Only the proxy may turn a job away.
void warn_of_bounds(const policy::Spec& spec);

bool gives_users_shares(const policy::Spec& spec);
bool has_fair_share(const policy::Spec& spec);

struct PolicyOptions {
  /// Applies the flags to `base`. Throws text::InputError if a flag is invalid or does not suit the policy.
  PolicyOptions(policy::Spec base, const PolicyFlags& flags);

  /// Returns the options of the first node that gives users shares, or equal shares if no node does.
  [[nodiscard]] const FairShareOptions& user_sharing() const;

  policy::Spec spec;
  std::map<std::string, double> shares;  ///< the shares given with --share
};

double share_of(const FairShareOptions& sharing, const std::string& key);

}  // namespace fairfeed::cli

// The flags that choose a policy and adjust it.
#pragma once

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
};

/// A policy that is built in, or else a file. Throws text::InputError.
policy::Spec load_policy(const std::string& name);

struct PolicyOptions {
  /// Throws text::InputError.
  explicit PolicyOptions(const PolicyFlags& flags);

  /// That of the first node that gives users shares; equal shares if none does.
  [[nodiscard]] const FairShareOptions& user_sharing() const;

  policy::Spec spec;
  std::vector<std::string> users_named;  ///< by --share
};

double share_of(const FairShareOptions& sharing, const std::string& key);

}  // namespace fairfeed::cli

// What `fairfeed proxy` is told to do.
#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "policy/spec.h"
#include "proxy/keys.h"

namespace fairfeed::proxy {

/// The label that has a request's weighted tokens.
inline constexpr const char* tokens_label = "tokens";

inline constexpr std::size_t usual_max_body = std::size_t{100} << 20U;

/// The settings that are read again while the proxy runs.
struct Rules {
  policy::Spec policy;
  std::optional<Keys> keys;
  bool counts_tokens = false;
};

struct TokenWeights {
  double input = 1;
  double output = 2;
};

struct Settings {
  /// Reads the rules from `rule_files`. Throws if they have a mistake.
  std::function<Rules()> read_rules;
  std::vector<std::filesystem::path> rule_files;

  std::vector<std::string> upstreams;  ///< URLs with no slash at the end
  std::string upstream_key;
  std::string upstream_cacert;
  std::string user_header;
  std::vector<std::string> bypass;  ///< paths; one that ends in * stands for all that start like it
  std::string access_log;           ///< a file, "-" for standard output, or empty for none
  TokenWeights weights;

  std::size_t slots = 1;
  std::size_t max_waiting = 10'000;
  std::size_t max_headers = 14'336;  ///< of a request and its reply together; each connection takes this much
  std::size_t max_body = usual_max_body;
  std::chrono::microseconds max_wait = std::chrono::minutes{10};
  std::chrono::microseconds client_timeout = std::chrono::minutes{1};
  std::chrono::microseconds upstream_timeout = std::chrono::minutes{10};
};

}  // namespace fairfeed::proxy

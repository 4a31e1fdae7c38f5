#include <array>
#include <utility>

#include "policy/read.h"

namespace fairfeed::policy {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 4> policies{{
    {"fair", R"(node.users = { order = "fair_share", by = "user" })"},
    {"round-robin", R"(node.users = { order = "partitioned", by = "user" })"},
    {"fifo", R"(node.jobs = { backfill = "off" })"},
    {"easy", R"(node.jobs = { backfill = "easy" })"},
}};

}  // namespace

std::vector<std::string_view> built_in_names() {
  std::vector<std::string_view> names;
  names.reserve(policies.size());
  for (const auto& [name, text] : policies) names.push_back(name);
  return names;
}

std::optional<Spec> built_in(std::string_view name) {
  for (const auto& [known, text] : policies) {
    if (known == name) return read_policy(std::string{name}, text);
  }
  return std::nullopt;
}

}  // namespace fairfeed::policy

#include <array>
#include <utility>

#include "policy/read.h"

namespace fairfeed::policy {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 5> policies{{
    {"fair", "[node.users]\norder = \"fair_share\"\nby = \"user\"\n"},
    {"balanced", R"([node.users]
order = "fair_share"
by = "user"
charge = "work"
burst = 4
half_life = "7d"
size_weight = 0.5
aging = "1d"
learn_runtimes = true
backfill = "easy"
)"},
    {"round-robin", "[node.users]\norder = \"partitioned\"\nby = \"user\"\n"},
    {"fifo", "[node.jobs]\nbackfill = \"off\"\n"},
    {"easy", "[node.jobs]\nbackfill = \"easy\"\n"},
}};

}  // namespace

std::vector<std::string_view> built_in_names() {
  std::vector<std::string_view> names;
  names.reserve(policies.size());
  for (const auto& [name, text] : policies) names.push_back(name);
  return names;
}

std::optional<std::string_view> built_in_text(std::string_view name) {
  for (const auto& [known, text] : policies) {
    if (known == name) return text;
  }
  return std::nullopt;
}

}  // namespace fairfeed::policy

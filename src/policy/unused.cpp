#include "policy/unused.h"

#include <algorithm>

#include "text/display.h"

namespace fairfeed::policy {
namespace {

std::string spelling_warning(std::string_view before, std::string_view name, std::string_view after) {
  return std::string{"fairfeed: warning: "}
      .append(before)
      .append(text::quote(name))
      .append(after)
      .append("; check the spelling");
}

}  // namespace

void UnusedNames::see(std::span<const std::string> keys) {
  seen_ = true;
  for (std::size_t i = 0; i < std::min(used_.size(), keys.size()); ++i)
    used_[i] = used_[i] || (!keys[i].empty() && (i < layout_.labels().size() || keys[i] != "0"));
}

std::vector<std::string> UnusedNames::warnings() const {
  std::vector<std::string> found;
  if (!seen_) return found;
  for (const std::string& name : layout_.labels()) {
    if (!used_[layout_.label(name)])
      found.push_back(spelling_warning("the policy goes by ", name, ", which no job has"));
  }
  for (const std::string& name : layout_.resources()) {
    if (used_[layout_.resource(name)]) continue;
    found.push_back(spelling_warning("the policy limits ", name,
                                     ", which no job needs by its column or the policy's demand"));
  }
  return found;
}

std::string warning_of_jobless(std::string_view user) {
  return spelling_warning("--share names ", user, ", who has no jobs");
}

}  // namespace fairfeed::policy

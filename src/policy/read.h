// Policy files, and the policies that are built in.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policy/spec.h"

namespace fairfeed::policy {

/// Parses a policy from UTF-8 `text`. Throws text::InputError, pointing at the first mistake in file `name`.
Spec read_policy(const std::string& name, std::string_view text);

std::vector<std::string_view> built_in_names();
std::optional<std::string_view> built_in_text(std::string_view name);

}  // namespace fairfeed::policy

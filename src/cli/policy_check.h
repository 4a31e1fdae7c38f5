// `fairfeed policy check`
#pragma once

#include <string>

namespace fairfeed::cli {

/// Draws the policy's tree on standard output, or throws text::InputError.
void check_policy(const std::string& name);

}  // namespace fairfeed::cli

// Draws a policy as a tree of text, for a terminal.
#pragma once

#include <string>

#include "policy/spec.h"

namespace fairfeed::policy {

std::string draw(const Spec& spec);

}  // namespace fairfeed::policy

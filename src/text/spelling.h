// Suggests a correction for a misspelt word.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace fairfeed::text {

/// Returns `did you mean "x"?` if one of `known` is close to `word`, and otherwise a list of the choices.
std::string suggestion(std::string_view word, std::span<const std::string_view> known);

}  // namespace fairfeed::text

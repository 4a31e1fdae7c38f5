// What to say about a word that is not one of those known.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace fairfeed::text {

/// `did you mean "x"?` if one of `known` is near, and otherwise the choices.
std::string suggestion(std::string_view word, std::span<const std::string_view> known);

}  // namespace fairfeed::text

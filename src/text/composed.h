#pragma once

#include <string>
#include <string_view>

namespace fairfeed::text {

/// Returns `text` in Unicode's form NFC, in which "e" with a combining accent is the one character "é".
std::string composed(std::string_view text);

}  // namespace fairfeed::text

// Changes one value in the text of a policy, and leaves its comments and layout as they are.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fairfeed::policy {

using KeyPath = std::vector<std::string>;

/// The whole path of a dotted `key` in a valid policy. It may leave out the start of a path that is there, or
/// "node", or the root's name as well. Throws std::invalid_argument with a sentence.
KeyPath find_key(std::string_view policy, std::string_view key);

/// As TOML writes it.
std::string to_string(const KeyPath& path);

/// `value` is written as a number if it is one, and otherwise as a string. The result may be no valid policy.
std::string with_value(std::string_view policy, const KeyPath& path, std::string_view value);

}  // namespace fairfeed::policy

// Changes one value in the text of a policy, and leaves its comments and layout as they are.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fairfeed::policy {

using KeyPath = std::vector<std::string>;

/// Expands a dotted `key` to its full path in a valid policy. `key` may be the end of an existing path, or
/// may omit "node", or both "node" and the root's name. Throws std::invalid_argument with a message for the
/// user.
KeyPath find_key(std::string_view policy, std::string_view key);

/// Formats the path as a dotted TOML key.
std::string to_string(const KeyPath& path);

/// Returns `policy` with `value` at `path`, written as a number if it is one. The result is not validated.
std::string with_value(std::string_view policy, const KeyPath& path, std::string_view value);

}  // namespace fairfeed::policy

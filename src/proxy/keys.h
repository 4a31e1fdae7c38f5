// The file of API keys, which has only their hashes. docs/proxy.md describes the format.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace fairfeed::proxy {

/// The labels that the proxy gives each request, for its policy or its access log. A key cannot have them.
inline constexpr std::array<std::string_view, 11> labels_of_requests{
    "user", "method", "path",    "tokens",   "arrival", "runtime",
    "wait", "status", "outcome", "upstream", "address"};

struct KeyHolder {
  std::string name;
  std::optional<double> share;
  std::map<std::string, std::string, std::less<>> labels;
  std::int64_t priority = 0;  ///< its label of that name
};

/// The holders by the hash of their key.
using Keys = std::unordered_map<std::string, std::shared_ptr<const KeyHolder>>;

/// Returns the SHA-256 of a key in hexadecimal, as `sha256sum` prints it.
std::string hash_of_key(std::string_view key);

/// Parses the UTF-8 `text` of the file `name`. Throws text::InputError, pointing at the first mistake.
Keys read_keys(const std::string& name, std::string_view text);

/// Returns the text that adds a key to the end of such a file.
std::string entry_for(const KeyHolder& holder, std::string_view key);

}  // namespace fairfeed::proxy

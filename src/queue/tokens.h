// The secrets that callers over TCP are known by. A queue stores only their hashes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fairfeed::queue {

std::string make_token();

/// A token has 256 random bits, so a plain hash is enough, and finding one by it tells nothing of another.
std::string hash_of(std::string_view token);

inline std::string caller_id(std::int64_t token) { return "token " + std::to_string(token); }

}  // namespace fairfeed::queue

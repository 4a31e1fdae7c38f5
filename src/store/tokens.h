// The secrets that callers over TCP are known by. A queue stores only their hashes.
#pragma once

#include <string>
#include <string_view>

namespace fairfeed::store {

std::string make_token();

/// A token has 256 random bits, so a plain hash is enough, and finding one by it tells nothing of another.
std::string hash_of(std::string_view token);

}  // namespace fairfeed::store

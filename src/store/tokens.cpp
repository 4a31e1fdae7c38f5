#include "store/tokens.h"

#include <sodium.h>

#include <array>
#include <stdexcept>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace fairfeed::store {
namespace {

void start_sodium() {
  if (sodium_init() < 0) throw std::runtime_error("cannot start libsodium");
}

}  // namespace

std::string make_token() {
  start_sodium();
  std::array<unsigned char, 32> secret{};
  randombytes_buf(secret.data(), secret.size());
  return fmt::format("ff_{:02x}", fmt::join(secret, ""));
}

std::string hash_of(std::string_view token) {
  start_sodium();
  std::array<unsigned char, crypto_generichash_BYTES> hash{};
  crypto_generichash(hash.data(), hash.size(), reinterpret_cast<const unsigned char*>(token.data()),
                     token.size(), nullptr, 0);
  return {hash.begin(), hash.end()};
}

}  // namespace fairfeed::store

#include "store/encoding.h"

#include <map>

#include <nlohmann/json.hpp>

namespace fairfeed::store {

using Bits = core::UInt128;

std::string encode_keys(const std::vector<std::string>& keys) { return nlohmann::json(keys).dump(); }

std::vector<std::string> decode_keys(std::string_view json) { return nlohmann::json::parse(json); }

std::string encode_usage(core::Usage usage) {
  std::string bytes(sizeof(Bits), '\0');
  auto bits = static_cast<Bits>(usage.ticks());
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte, bits >>= 8U) *byte = static_cast<char>(bits);
  return bytes;
}

core::Usage decode_usage(std::string_view bytes) {
  Bits bits = 0;
  for (const char byte : bytes) bits = bits << 8U | static_cast<unsigned char>(byte);
  return core::Usage{static_cast<core::Int128>(bits)};
}

}  // namespace fairfeed::store

// Packs numbers and strings one after another into a blob. Queues store this format, so it never changes.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "store/driver.h"

namespace fairfeed::store {

inline constexpr std::size_t longest_number = 10;

/// Writes a zigzag varint, and returns its end. It has seven bits to a byte, lowest first, and the sign in
/// the lowest bit.
inline char* pack(char* out, std::int64_t number) {
  std::uint64_t bits = static_cast<std::uint64_t>(number) << 1U ^ (number < 0 ? UINT64_MAX : 0);
  for (; bits >= 0x80; bits >>= 7U) *out++ = static_cast<char>(bits | 0x80U);
  *out++ = static_cast<char>(bits);
  return out;
}

inline void pack(std::string& bytes, std::int64_t number) {
  std::array<char, longest_number> packed{};
  bytes.append(packed.data(), static_cast<std::size_t>(pack(packed.data(), number) - packed.data()));
}

inline void pack(std::string& bytes, std::string_view text) {
  pack(bytes, std::ssize(text));
  bytes += text;
}

inline DatabaseError damaged_row() {
  return DatabaseError{"a row of the queue is damaged", DatabaseError::Kind::damaged};
}

class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : left_(bytes) {}

  [[nodiscard]] bool is_done() const { return left_.empty(); }

  std::int64_t number() {
    std::uint64_t bits = 0;
    for (unsigned shift = 0, byte = 0x80; byte >= 0x80 && shift < 64; shift += 7) {
      byte = static_cast<unsigned char>(take(1)[0]);
      bits |= std::uint64_t{byte & 0x7FU} << shift;
    }
    return static_cast<std::int64_t>(bits >> 1U ^ ((bits & 1U) != 0 ? UINT64_MAX : 0));
  }

  std::string_view text() { return take(static_cast<std::size_t>(number())); }
  std::string_view rest() { return take(left_.size()); }

 private:
  std::string_view take(std::size_t size) {
    if (size > left_.size()) throw damaged_row();
    const std::string_view taken = left_.substr(0, size);
    left_.remove_prefix(size);
    return taken;
  }

  std::string_view left_;
};

}  // namespace fairfeed::store

// Starts loading an object into the processor's cache, so that a later use need not wait for memory.
#pragma once

#include <cstddef>

namespace fairfeed::core {

template <class Object>
[[gnu::always_inline]] inline void prefetch(const Object* object) {
  constexpr std::size_t cache_line = 64;
  for (std::size_t at = 0; object != nullptr && at < sizeof(Object); at += cache_line)
    __builtin_prefetch(reinterpret_cast<const char*>(object) + at);
}

}  // namespace fairfeed::core

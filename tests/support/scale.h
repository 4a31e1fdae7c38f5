// Code runs ten times slower under a sanitizer, so the largest tests are smaller there.
#pragma once

namespace fairfeed::test {

/// Returns `count`, or a tenth of it under a sanitizer.
constexpr int scaled(int count) {
#ifdef FAIRFEED_SANITIZED
  return count / 10;
#else
  return count;
#endif
}

}  // namespace fairfeed::test
